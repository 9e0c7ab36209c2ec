import Glibc
import KeySource
import Keychain
import PKI
import Support

/// The agent as the proxy and the commands see it. Any number of threads may ask at once.
package final class AgentClient: KeychainService, IdentitySource, SecretSource {
    private struct State {
        var link: AgentLink?
        /// How many agents this client has been attached to.
        var attachments = 0
    }

    private let timeout: Duration
    private let restartGrace: Duration
    private let state = Guarded(State())

    /// Starts no thread, and fails every request until `attach`. For `restartGrace` after an agent has gone,
    /// requests wait for the next one.
    package init(timeout: Duration = .seconds(10), restartGrace: Duration = .zero) {
        self.timeout = timeout
        self.restartGrace = restartGrace
    }

    deinit { state.withLock { $0.link }?.connection.hangUp() }

    /// Takes over a connected socket, in place of any earlier one. Starts a thread to read from it.
    package func attach(_ socket: Descriptor) throws(Problem) {
        let link = AgentLink(AgentConnection(owning: socket, timeout: timeout))
        try startBackgroundThread(named: "agent-client") { link.receiveAnswers() }
        let earlier = state.withLock { state in
            let earlier = state.link
            state.link = link
            state.attachments += 1
            return earlier
        }
        earlier?.connection.hangUp()
    }

    /// Whether the agent was there when last heard from.
    package var isAttached: Bool { state.withLock { $0.link }?.isOpen ?? false }

    package func answer(_ request: Request) throws(KeychainError) -> Secret {
        guard let link = state.withLock({ $0.link }) else { throw AgentLink.gone }
        let wasOpen = link.isOpen
        do { return try link.exchange(request.packed, timeout: timeout) } catch {
            switch request {
            // This is how the proxy learns that the agent has gone, and drops the secrets that it has kept.
            case .revision: throw error
            // The agent may have stored the login before it went.
            case .replaceLogin where wasOpen: throw error
            default: break
            }
            guard let next = awaitLink(after: link) else { throw error }
            return try next.exchange(request.packed, timeout: timeout)
        }
    }

    /// Nil if `link` is still open, or if no other takes its place within the grace.
    private func awaitLink(after link: AgentLink) -> AgentLink? {
        guard let end = link.endTime else { return nil }
        while ContinuousClock.now < end + restartGrace {
            if let next = state.withLock({ $0.link }), next !== link { return next }
            usleep(10_000)
        }
        return nil
    }

    /// A restarted agent may repeat a revision of the agent before it, so the high bits count the attachments.
    package func revision() throws(Problem) -> Int {
        let attachments = state.withLock { $0.attachments }
        let agentRevision = try asProblem { try ask(.revision) }
        return agentRevision &+ (attachments << 40)
    }

    /// A connection to the agent's socket, or nil if no agent is listening there.
    package static func dial(_ path: FilePath) throws(KeychainError) -> Descriptor? {
        let socket: Descriptor
        do { socket = try .connecting(to: path, timeout: AgentConnection.usualTimeout) } catch {
            if [ENOENT, ENOTDIR, ECONNREFUSED].contains(error.code) { return nil }
            throw KeychainError(
                error.code == EACCES ? .missingEntitlement : .notAvailable,
                "cannot reach the key agent at \(path): \(error)",
                hint:
                    "run this as the agent's user, or as one in keychain.access_groups who can reach that folder"
            )
        }
        // Secrets go down this socket, so it must not be one that a stranger put in a shared folder.
        guard let user = socket.peerUser, [0, geteuid(), path.folder.owner?.user].contains(user) else {
            close(socket.number)
            throw KeychainError(
                .notAvailable, "whoever listens at \(path) does not own its folder",
                hint: "put keychain.agent_socket in a folder of the agent's user")
        }
        return socket
    }

    /// Like `dial`, but the connection can do only what the proxy may, and so is safe to hand to it.
    package static func dialForProxy(_ path: FilePath) throws(KeychainError) -> Descriptor? {
        guard let socket = try dial(path) else { return nil }
        let connection = AgentConnection(owning: socket)
        connection.send(.request, number: 1, body: Request.becomeProxy.packed)
        var ready = pollfd(fd: socket.number, events: Int16(POLLIN), revents: 0)
        guard poll(&ready, 1, 10_000) == 1, let frame = try connection.receive(limit: FrameHeader.proxyLimit)
        else { throw AgentLink.gone }
        _ = try AgentLink.outcome(of: frame).get()
        // The connection closes its own descriptor when it goes.
        let copy = fcntl(socket.number, F_DUPFD_CLOEXEC, 3)
        withExtendedLifetime(connection) {}
        guard copy >= 0 else {
            throw KeychainError(.notAvailable, "cannot keep the key agent's socket: \(SystemError.last)")
        }
        return Descriptor(copy)
    }
}
