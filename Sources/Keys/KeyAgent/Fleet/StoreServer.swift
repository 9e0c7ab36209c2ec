import CLinux
import Glibc
import Keychain
import Support

/// Answers the agent's `LinkedStore`, in the process that may reach the fleet's database.
package struct StoreServer: Sendable {
    private static let malformed = KeychainError(.badRequest, "the request for the database is malformed")

    private let store: any KeychainStore
    private let listener: Descriptor

    /// Removes the sockets of supervisors that have ended, and listens. The server opens no file after that.
    package init(for store: any KeychainStore, in state: FilePath) throws(Problem) {
        let socket = LinkedStore.socket(in: state)
        try socket.folder.createFolder(permissions: 0o700)
        for old in try socket.folder.children() {
            guard let supervisor = pid_t(digits: old.name.dropLast(".sock".count)) else { continue }
            if kill(supervisor, 0) != 0, errno == ESRCH { unlink(old.text) }
        }
        do { listener = try .listening(at: socket, permissions: 0o600) } catch {
            throw Problem("cannot listen at \(socket): \(error)", hint: "its folder must be this user's")
        }
        self.store = store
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
