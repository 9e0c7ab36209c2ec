import Glibc
import Journal
import KeyAgent
import Keychain
import Policy
import Support

/// Keeps a key agent within the proxy's reach: a child of the supervisor's, or one that runs by itself.
final class AgentKeeper {
    private let access: any KeychainAccess
    private let isStandalone: Bool
    /// Asked for once, and kept so that a restarted agent can unlock.
    private let typedSecret: UnlockSecret?
    private var rules: [UInt8]
    private let child = KeptChild(.agent)
    /// A copy of the proxy's end, kept only to see the agent hang up.
    private var proxyEnd: Int32?

    init(_ configuration: Configuration, access: any KeychainAccess) throws(Problem) {
        self.access = access
        isStandalone = configuration.keychain.agentSocket != nil
        rules = try access.agentRules(for: configuration).packed.exposed
        typedSecret = isStandalone ? nil : try access.askForSecret()
    }

    var processID: Int? { child.processID }

    func start(_ configuration: Configuration) throws(Problem) {
        if !isStandalone {
            try child.start { child throws(Problem) in try brief(child, configuration, isRestart: false) }
        }
    }

    func revive(_ configuration: Configuration) {
        if !isStandalone {
            child.revive { child throws(Problem) in try brief(child, configuration, isRestart: true) }
        }
    }

    /// The agent learns of a newly named identity before the proxy can ask for it.
    func apply(_ configuration: Configuration) throws(Problem) {
        rules = try access.agentRules(for: configuration).packed.exposed
        child.order(AgentOrder.apply(rules: rules))
    }

    func stop() {
        child.order(AgentOrder.stop)
        child.end()
    }

    var isProxyConnected: Bool {
        guard let proxyEnd else { return false }
        var entry = pollfd(fd: proxyEnd, events: 0, revents: 0)
        return poll(&entry, 1, 0) == 0
    }

    /// A new connection for the proxy, valid until the next call. Nil while there is no agent.
    func connectProxy() -> Int32? {
        if let old = proxyEnd.take() { close(old) }
        if isStandalone {
            proxyEnd = (try? AgentClient.dialForProxy(access.socket))?.number
        } else if child.isRunning, let (agents, proxys) = try? Descriptor.socketPair() {
            child.order(AgentOrder.serveProxy, attaching: [agents.number])
            close(agents.number)
            proxyEnd = proxys.number
        }
        return proxyEnd
    }

    private func brief(_ child: Child, _ configuration: Configuration, isRestart: Bool) throws(Problem)
        -> Bool
    {
        // Apart from the order, which is built in memory that nothing wipes.
        let (ours, theirs) = try Descriptor.socketPair()
        defer { close(theirs.number) }
        _ = typedSecret.packed.withBytes { write(ours.number, $0.baseAddress, $0.count) }
        close(ours.number)
        let order = AgentOrder.start(
            file: configuration.file.text, configuration.sources, rules: rules, isRestart: isRestart)
        return child.link.order(order, attaching: [theirs.number])
    }
}
