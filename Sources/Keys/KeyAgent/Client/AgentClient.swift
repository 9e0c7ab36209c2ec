import Dispatch
import Glibc
import KeySource
import Keychain
import PKI
import Support

/// The agent as the proxy and the commands see it. Any number of threads may ask at once.
package final class AgentClient: KeychainService, IdentitySource, SecretSource {
    private let timeout: Duration
    private let state = Guarded<(link: Link?, attachments: Int)>((nil, 0))

    /// Starts no thread, and fails every request until `attach`.
    package init(timeout: Duration = .seconds(10)) { self.timeout = timeout }

    deinit { state.withLock { $0.link }?.channel.hangUp() }

    /// Takes over a connected socket, in place of any earlier one. Starts a thread to read from it.
    package func attach(_ socket: Descriptor) throws(Problem) {
        let link = Link(AgentConnection(owning: socket, timeout: timeout))
        try startBackgroundThread(named: "agent-client") { link.receiveAnswers() }
        let earlier = state.withLock { state in
            defer { state = (link, state.attachments + 1) }
            return state.link
        }
        earlier?.channel.hangUp()
    }

    /// Whether the agent was there when last heard from.
    package var isAttached: Bool { state.withLock { $0.link }?.isOpen ?? false }

    package func answer(_ request: Request) throws(KeychainError) -> Secret {
        guard let link = state.withLock({ $0.link }) else { throw Link.gone }
        return try link.exchange(request.packed, timeout: timeout)
    }

    /// A new agent counts its locks from nothing, so the number also says which agent gave it.
    package func revision() throws(Problem) -> Int {
        let attachments = state.withLock { $0.attachments }
        return try asProblem { try ask(.revision) } &+ attachments << 40
    }

    /// A connection to the agent's socket, or nil if no agent is listening there.
    package static func dial(_ path: FilePath) throws(KeychainError) -> Descriptor? {
        let socket: Descriptor
        do { socket = try .connecting(to: path, timeout: .seconds(10)) } catch {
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
        let channel = AgentConnection(owning: socket, timeout: .seconds(10))
        channel.send(.request, number: 1, body: Request.becomeProxy.packed)
        var ready = pollfd(fd: socket.number, events: Int16(POLLIN), revents: 0)
        guard poll(&ready, 1, 10_000) == 1, let frame = try channel.receive(limit: FrameHeader.proxyLimit)
        else { throw Link.gone }
        _ = try Link.outcome(of: frame).get()
        let copy = fcntl(socket.number, F_DUPFD_CLOEXEC, 3)
        withExtendedLifetime(channel) {}
        guard copy >= 0 else {
            throw KeychainError(.notAvailable, "cannot keep the key agent's socket: \(SystemError.last)")
        }
        return Descriptor(copy)
    }
}

/// One connection, and the requests that are waiting on it.
private final class Link: Sendable {
    typealias Outcome = Result<Secret, KeychainError>

    private struct State {
        var waiting: [UInt32: DispatchSemaphore] = [:]
        var outcomes: [UInt32: Outcome] = [:]
        var lastNumber: UInt32 = 0
        /// Why the connection ended.
        var ending: KeychainError?
    }

    static let gone = KeychainError(
        .notAvailable, "the key agent is not running", hint: "see the gateway's log for why")

    let channel: AgentConnection
    private let state = Guarded(State())

    init(_ channel: AgentConnection) { self.channel = channel }

    var isOpen: Bool { state.withLock { $0.ending == nil } }

    func exchange(_ request: Secret, timeout: Duration) throws(KeychainError) -> Secret {
        let arrival = DispatchSemaphore(value: 0)
        let number = try state.withLock { state throws(KeychainError) in
            if let ending = state.ending { throw ending }
            // Zero is the agent's, for ending a connection with a reason.
            state.lastNumber = max(1, state.lastNumber &+ 1)
            state.waiting[state.lastNumber] = arrival
            return state.lastNumber
        }
        // If this fails the receiver is about to end, and may have the agent's reason.
        channel.send(.request, number: number, body: request)
        _ = arrival.wait(timeout: .now() + .milliseconds(Int(timeout.wholeMilliseconds)))
        let outcome = state.withLock { state -> Outcome? in
            state.waiting[number] = nil
            return state.outcomes.removeValue(forKey: number) ?? state.ending.map(Outcome.failure)
        }
        guard let outcome else {
            throw KeychainError(.notAvailable, "the key agent did not answer within \(timeout.withUnit)")
        }
        return try outcome.get()
    }

    func receiveAnswers() {
        var ending = Self.gone
        do {
            while let frame = try channel.receive(limit: FrameHeader.ownerLimit) {
                let (number, outcome) = (frame.header.number, Self.outcome(of: frame))
                if number == 0 { _ = try outcome.get() }
                state.withLock { state in
                    guard let arrival = state.waiting.removeValue(forKey: number) else { return }
                    state.outcomes[number] = outcome
                    arrival.signal()
                }
            }
        } catch {
            ending = error
        }
        channel.hangUp()
        state.withLock { state in
            state.ending = ending
            for arrival in state.waiting.values { arrival.signal() }
        }
    }

    static func outcome(of frame: AgentConnection.Frame) -> Outcome {
        frame.header.kind == .answer
            ? .success(frame.body) : .failure((try? KeychainError(unpacking: frame.body)) ?? gone)
    }
}
