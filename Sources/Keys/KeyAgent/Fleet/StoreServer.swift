import CLinux
import Glibc
import Keychain
import Support

/// Answers the agent's `LinkedStore`, in the process that may reach the fleet's database.
package struct StoreServer: Sendable {
    private static let malformed = KeychainError(.badRequest, "the request for the database is malformed")
    private static let stranger = KeychainError(
        .missingEntitlement, "only the key agent may use the fleet's keychain",
        hint: "put keychain.agent_socket in a folder of the agent's user")

    private let store: any KeychainStore
    private let listener: Descriptor
    private let agentSocket: FilePath?

    /// Starts to listen, and opens no file after that. `agentSocket` is that of an agent that runs by itself.
    package init(for store: any KeychainStore, in state: FilePath, agentSocket: FilePath?) throws(Problem) {
        let sockets = StoreSockets(in: state)
        let socket = sockets.ofParent
        try sockets.folder.createFolder(permissions: 0o700)
        try sockets.removeAbandoned()
        // An agent of another user must be able to connect. `isAllowed` then keeps everyone else out.
        chmod(sockets.folder.text, agentSocket == nil ? 0o700 : 0o711)
        do { listener = try .listening(at: socket, permissions: agentSocket == nil ? 0o600 : 0o666) } catch {
            throw Problem("cannot listen at \(socket): \(error)", hint: "its folder must be this user's")
        }
        self.store = store
        self.agentSocket = agentSocket
    }

    /// Answers one call on each connection, in turn, for ever.
    package func run() {
        while true {
            var ready = pollfd(fd: listener.number, events: Int16(POLLIN), revents: 0)
            poll(&ready, 1, -1)
            let socket = linux_accept(listener.number, nil, nil)
            guard socket >= 0 else {
                usleep(50_000)
                continue
            }
            let connection = AgentConnection(owning: Descriptor(socket))
            guard isAllowed(Descriptor(socket).peerUser) else {
                connection.send(Self.stranger)
                continue
            }
            do throws(KeychainError) {
                guard let frame = try connection.receive(limit: FrameHeader.ownerLimit) else { continue }
                // A caller that gave up waiting has reported a failure, so its change must not be made.
                var caller = pollfd(fd: socket, events: 0, revents: 0)
                guard poll(&caller, 1, 0) == 0 else { continue }
                connection.send(.answer, number: frame.header.number, body: try answer(frame))
            } catch {
                connection.send(error)
            }
        }
    }

    /// The agent's user is the owner of its socket's folder, as for `AgentClient.dial`.
    private func isAllowed(_ user: uid_t?) -> Bool {
        user != nil && [0, geteuid(), agentSocket?.folder.owner?.user].contains(user)
    }

    private func answer(_ frame: AgentConnection.Frame) throws(KeychainError) -> Secret {
        switch LinkedStore.Call(rawValue: frame.header.number) {
        case .revision: return try store.revision().packed
        case .head: return SealedRows(head: try store.head(), rows: [:]).packed
        case .row:
            guard let id = try? RowID(unpacking: frame.body) else { throw Self.malformed }
            return try store.row(id).packed
        case .contents:
            let (head, rows) = try store.contents()
            return SealedRows(head: head, rows: rows).packed
        case .commit, nil:
            guard let change = try? SealedRows(unpacking: frame.body) else { throw Self.malformed }
            return try store.commit(change.head, rows: change.rows).packed
        }
    }
}
