import Glibc
import Keychain
import Support

/// The fleet's keychain as the agent reaches it. Having no network, it asks a process that has, over a Unix
/// socket. Only sealed bytes cross.
package struct LinkedStore: KeychainStore {
    enum Call: UInt32 {
        case revision = 1
        case contents, commit, head, row
    }

    private let socket: FilePath

    package init(in state: FilePath) { socket = Self.socket(in: state) }

    /// Named after the supervisor of both ends, since two run at once during a hand-over.
    static func socket(in state: FilePath) -> FilePath { state.resolving("fleet/\(getppid()).sock") }

    package func revision() throws(KeychainError) -> Int { try ask(.revision) }

    package func head() throws(KeychainError) -> StoreHead {
        let contents: SealedRows = try ask(.head)
        return contents.head
    }

    package func row(_ id: RowID) throws(KeychainError) -> [UInt8]? { try ask(.row, id.packed) }

    package func contents() throws(KeychainError) -> (head: StoreHead, rows: [RowID: [UInt8]]) {
        let contents: SealedRows = try ask(.contents)
        return (contents.head, contents.rows.compactMapValues(\.self))
    }

    package func commit(_ head: StoreHead, rows: [RowID: [UInt8]?]) throws(KeychainError) -> Bool {
        try ask(.commit, SealedRows(head: head, rows: rows).packed)
    }

    private func ask<Answer: Packable>(_ call: Call, _ body: Secret = Secret([])) throws(KeychainError)
        -> Answer
    {
        let absent = KeychainError(
            .notAvailable, "the process that talks to the database does not answer",
            hint: "try again; `serve` restarts it")
        guard let connection = try? Descriptor.connecting(to: socket, timeout: .seconds(10)) else {
            throw absent
        }
        var limit = timeval(tv_sec: 40, tv_usec: 0)
        setsockopt(connection.number, SOL_SOCKET, SO_RCVTIMEO, &limit, socklen_t(MemoryLayout<timeval>.size))
        let channel = AgentConnection(owning: connection, timeout: .seconds(10))
        guard channel.send(.request, number: call.rawValue, body: body),
            let frame = try channel.receive(limit: FrameHeader.ownerLimit)
        else { throw absent }
        guard frame.header.kind == .answer else {
            throw (try? KeychainError(unpacking: frame.body)) ?? absent
        }
        do { return try Answer(unpacking: frame.body) } catch { throw absent }
    }
}

/// A store's contents, or a change to them.
struct SealedRows: Packable {
    let head: StoreHead
    let rows: [RowID: [UInt8]?]

    init(head: StoreHead, rows: [RowID: [UInt8]?]) {
        self.head = head
        self.rows = rows
    }

    func pack(into packer: inout Packer) { packer.put(head.revision, head.keyring, head.catalog, rows) }

    init(from unpacker: inout Unpacker) throws(Malformed) {
        head = StoreHead(
            revision: try unpacker.take(), keyring: try unpacker.take(), catalog: try unpacker.take())
        rows = try unpacker.take()
        // No store gets this far, and the next revision must not overflow.
        guard (1..<1 << 62).contains(head.revision) else { throw Malformed() }
    }
}

extension Keychain {
    /// Keeps a replica's copy up to date from a thread of its own. `report` hears when that fails in a new
    /// way, and with nil when it works again.
    package func startFollowingFleet(report: @escaping @Sendable (Problem?) -> Void) throws(Problem) {
        guard isShared else { return }
        try startBackgroundThread(named: "agent-fleet") {
            var (revision, failure) = (Int?.none, Problem?.none)
            while true {
                let earlier = failure
                do throws(KeychainError) {
                    (revision, failure) = (try self.followFleet(from: revision), nil)
                } catch {
                    (revision, failure) = (nil, error.problem)
                }
                if failure != earlier { report(failure) }
                usleep(500_000)
            }
        }
    }
}
