import Glibc
import Installation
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
    /// The secret that the operator typed at the start. It is kept so that a restarted agent can unlock.
    private let typedSecret: UnlockSecret?
    /// The current `AgentRules`, packed for sending.
    private var rules: [UInt8]
    private let child = SupervisedProcess(.agent)
    /// A copy of the proxy's end of its connection to the agent, kept to notice when the agent hangs up.
    private var proxyEnd: Int32?
    private var pendingAttempt: AgentConnectionAttempt?

    init(_ configuration: Configuration) throws(Problem) {
        site = KeychainSite(configuration)
        isStandalone = configuration.keychain.agentSocket != nil
        rules = try AgentRules(configuration).packed.exposed
        typedSecret = isStandalone ? nil : try site.askForSecret()
    }

    var processID: Int? { child.processID }

    func start(_ configuration: Configuration) throws(Problem) {
        guard !isStandalone else { return }
        try child.start { child throws(Problem) in try sendStart(to: child, configuration, isRestart: false) }
        if site.settings.database != nil { try RekeyFollower.start(at: site) }
    }

    /// Has an agent that runs by itself reach the fleet's database through this supervisor's fleet process.
    func offerFleetProcess() throws(Problem) {
        guard isStandalone, site.settings.database != nil else { return }
        try StoreSockets(in: site.state.path).claimServing()
    }

    func revive(_ configuration: Configuration) {
        guard !isStandalone else { return }
        child.revive { child throws(Problem) in try sendStart(to: child, configuration, isRestart: true) }
        // An agent that was killed may be slow to close its end, and the proxy would go on waiting for it.
        if !child.isRunning, let proxyEnd { shutdown(proxyEnd, Int32(SHUT_RDWR)) }
    }

    /// Call this before the proxy gets the new rules, so that the agent already allows what they name.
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

    /// A new connection for the proxy, valid until the next call. Nil while there is no agent, or while a
    /// standalone agent has not answered. A later call goes on waiting for that same attempt.
    func connectProxy(timeout: Duration) -> Int32? {
        if let proxyEnd { close(proxyEnd) }
        proxyEnd = nil
        let connection = isStandalone ? connectToStandalone(timeout: timeout) : connectToChild()
        proxyEnd = connection?.number
        return proxyEnd
    }

    private func connectToChild() -> Descriptor? {
        guard child.isRunning, let (forAgent, forProxy) = try? Descriptor.socketPair() else { return nil }
        child.order(AgentOrder.serveProxy, attaching: [forAgent.number], timeout: .zero)
        close(forAgent.number)
        return forProxy
    }

    private func connectToStandalone(timeout: Duration) -> Descriptor? {
        guard let attempt = pendingAttempt ?? (try? AgentConnectionAttempt(to: site.socket)) else {
            return nil
        }
        pendingAttempt = nil
        switch attempt.wait(upTo: timeout) {
        case .connected(let connection): return connection
        case .pending: pendingAttempt = attempt
        case .failed: break
        }
        return nil
    }

    private func sendStart(to child: Child, _ configuration: Configuration, isRestart: Bool) throws(Problem) {
        // The secret goes through a socket of its own, because an order is built in memory that is never
        // wiped.
        let (ours, theirs) = try Descriptor.socketPair()
        defer { close(theirs.number) }
        _ = typedSecret.packed.withBytes { write(ours.number, $0.baseAddress, $0.count) }
        close(ours.number)
        let order = AgentOrder.start(
            file: configuration.file.text, configuration.sources, rules: rules, isRestart: isRestart)
        child.link.send(order, attaching: [theirs.number])
    }
}
