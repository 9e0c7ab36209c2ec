import Glibc
import Keychain
import Support

/// The fleet's keychain as the agent reaches it. Having no network, it asks a process that has, over a Unix
/// socket. Only sealed bytes cross.
package struct LinkedStore: KeychainStore {
    /// Which method is called. It travels as the frame's number, since a connection carries only one call.
    enum Call: UInt32 {
        case revision = 1
        case contents = 2
        case commit = 3
        case head = 4
        case row = 5
    }

    private let socket: FilePath

    package init(at socket: FilePath) { self.socket = socket }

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

    package func commit(_ head: StoreHead, rows: RowChanges) throws(KeychainError) -> Bool {
        try ask(.commit, SealedRows(head: head, rows: rows).packed)
    }

    private func ask<Value: Packable>(_ call: Call, _ body: Secret = Secret([])) throws(KeychainError)
        -> Value
    {
        let absent = KeychainError(
            .notAvailable, "the process that talks to the database does not answer",
            hint: "try again, while `serve` runs with the same `database`")
        guard let descriptor = try? Descriptor.connecting(to: socket, timeout: AgentConnection.usualTimeout)
        else {
            throw absent
        }
        var limit = timeval(tv_sec: 40, tv_usec: 0)
        setsockopt(descriptor.number, SOL_SOCKET, SO_RCVTIMEO, &limit, socklen_t(MemoryLayout<timeval>.size))
        let connection = AgentConnection(owning: descriptor)
        // A server that refuses the connection may close it first, and its reason can still be read.
        connection.send(.request, number: call.rawValue, body: body)
        guard let frame = try connection.receive(limit: FrameHeader.ownerLimit) else { throw absent }
        guard frame.header.kind == .answer else {
            throw (try? KeychainError(unpacking: frame.body)) ?? absent
        }
        do { return try Value(unpacking: frame.body) } catch { throw absent }
    }
}

/// A store's contents, or a change to them.
struct SealedRows: Packable {
    let head: StoreHead
    let rows: RowChanges

    init(head: StoreHead, rows: RowChanges) {
        self.head = head
        self.rows = rows
    }

    func pack(into packer: inout Packer) { packer.put(head.revision, head.keyring, head.catalog, rows) }

    init(from unpacker: inout Unpacker) throws(Malformed) {
        head = StoreHead(
            revision: try unpacker.take(), keyring: try unpacker.take(), catalog: try unpacker.take())
        rows = try unpacker.take()
        // No real store reaches this bound, which keeps the next revision from overflowing.
        guard (1..<1 << 62).contains(head.revision) else { throw Malformed() }
    }
}
