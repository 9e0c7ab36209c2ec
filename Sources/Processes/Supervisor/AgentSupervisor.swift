import Glibc
import Installation
import Journal
import KeyAgent
import Keychain
import Policy
import Support

/// Keeps a key agent within the proxy's reach: a child of the supervisor's, or one that runs by itself.
final class AgentSupervisor {
    /// How long the supervisor waits for an agent that may have hung, before it goes on with other things.
    static let timeout = Duration.seconds(2)

    private let site: KeychainSite
    private let isStandalone: Bool
    /// Asked for once, and kept so that a restarted agent can unlock.
    private let typedSecret: UnlockSecret?
    private var rules: [UInt8]
    private let child = SupervisedProcess(.agent)
    /// A copy of the proxy's end, kept only to see the agent hang up.
    private var proxyEnd: Int32?
    private var dial: AgentDial?

    init(_ configuration: Configuration) throws(Problem) {
        site = KeychainSite(configuration)
        isStandalone = configuration.keychain.agentSocket != nil
        rules = try AgentRules(configuration).packed.exposed
        typedSecret = isStandalone ? nil : try site.askForSecret()
    }

    var processID: Int? { child.processID }

    func start(_ configuration: Configuration) throws(Problem) {
        if !isStandalone {
            try child.start { child throws(Problem) in try brief(child, configuration, isRestart: false) }
        }
    }

    func revive(_ configuration: Configuration) {
        guard !isStandalone else { return }
        child.revive { child throws(Problem) in try brief(child, configuration, isRestart: true) }
        // An agent that was killed may be slow to close its end, and the proxy would go on waiting for it.
        if !child.isRunning, let proxyEnd { shutdown(proxyEnd, Int32(SHUT_RDWR)) }
    }

    /// The agent learns of a newly named identity before the proxy can ask for it.
    func apply(_ configuration: Configuration) throws(Problem) {
        rules = try AgentRules(configuration).packed.exposed
        child.order(AgentOrder.apply(rules: rules), timeout: Self.timeout)
    }

    func stop() {
        child.order(AgentOrder.stop, timeout: Self.timeout)
        child.end()
    }

    var isProxyConnected: Bool {
        guard let proxyEnd else { return false }
        var entry = pollfd(fd: proxyEnd, events: 0, revents: 0)
        return poll(&entry, 1, 0) == 0
    }

    /// A new connection for the proxy, valid until the next call. Nil while there is no agent, or while
    /// one that runs by itself has not answered; a later call then takes up the same attempt.
    func connectProxy(timeout: Duration) -> Int32? {
        if let old = proxyEnd.take() { close(old) }
        if isStandalone {
            proxyEnd = dialStandalone(timeout: timeout)?.number
        } else if child.isRunning, let (agents, proxys) = try? Descriptor.socketPair() {
            child.order(AgentOrder.serveProxy, attaching: [agents.number], timeout: .zero)
            close(agents.number)
            proxyEnd = proxys.number
        }
        return proxyEnd
    }

    private func dialStandalone(timeout: Duration) -> Descriptor? {
        guard let attempt = dial.take() ?? (try? AgentDial(to: site.socket)) else { return nil }
        switch attempt.wait(upTo: timeout) {
        case .connected(let connection): return connection
        case .pending: dial = attempt
        case .failed: break
        }
        return nil
    }

    private func brief(_ child: Child, _ configuration: Configuration, isRestart: Bool) throws(Problem) {
        // Apart from the order, which is built in memory that nothing wipes.
        let (ours, theirs) = try Descriptor.socketPair()
        defer { close(theirs.number) }
        _ = typedSecret.packed.withBytes { write(ours.number, $0.baseAddress, $0.count) }
        close(ours.number)
        let order = AgentOrder.start(
            file: configuration.file.text, configuration.sources, rules: rules, isRestart: isRestart)
        child.link.send(order, attaching: [theirs.number])
    }
}
