import Database
import Support

/// The keychain that a fleet shares.
package final class PostgresStore: KeychainStore {
    private static let noKeychain = KeychainError(
        .noSuchKeychain, "the database has no keychain",
        hint: "run `pingate fleet move` where there is one, or else `pingate init`")

    private let database: Guarded<Postgres>

    package init(on server: PostgresServer) throws(Problem) {
        // The keychain's tables are the same in every format.
        database = Guarded(try Postgres(server, for: "keychain", ifOlder: .leave))
    }

    package func revision() throws(KeychainError) -> Int { try use(Self.revision) }

    package func head() throws(KeychainError) -> StoreHead {
        guard let head = try use(Self.head) else { throw Self.noKeychain }
        return head
    }

    package func row(_ id: RowID) throws(KeychainError) -> [UInt8]? {
        try use { database throws(Problem) in
            try database.value(
                "SELECT body FROM pingate.keychain_items WHERE id = \(id.bytes)", as: [UInt8].self)
        }
    }

    package func contents() throws(KeychainError) -> (head: StoreHead, rows: [RowID: [UInt8]]) {
        let (head, rows) = try use { database throws(Problem) in
            try database.readTransaction { () throws(Problem) in
                let head = try Self.head(of: database)
                let rows = try database.query("SELECT id, body FROM pingate.keychain_items") {
                    row throws(Problem) in (RowID(try row.next()), try row.next([UInt8].self))
                }
                return (head, rows)
            }
        }
        guard let head else { throw Self.noKeychain }
        // Two rows with one identifier become one empty row, which is then reported as damaged.
        return (head, Dictionary(rows) { _, _ in [] })
    }

    package func commit(_ head: StoreHead, rows: RowChanges) throws(KeychainError) -> Bool {
        try use { database throws(Problem) in
            try database.transaction(taking: .keychain) { () throws(Problem) in
                guard try Self.revision(of: database) == head.revision - 1 else { return false }
                if head.revision == 1 { try database.execute("DELETE FROM pingate.keychain_items") }
                try database.execute("DELETE FROM pingate.keychain_head")
                try database.execute(
                    "INSERT INTO pingate.keychain_head VALUES (true, \(head.revision), \(head.keyring), \(head.catalog))"
                )
                for (id, body) in rows {
                    try database.execute("DELETE FROM pingate.keychain_items WHERE id = \(id.bytes)")
                    guard let body else { continue }
                    try database.execute("INSERT INTO pingate.keychain_items VALUES (\(id.bytes), \(body))")
                }
                return true
            }
        }
    }

    private static func revision(of database: Postgres) throws(Problem) -> Int {
        try database.value("SELECT revision FROM pingate.keychain_head", as: Int.self) ?? 0
    }

    private static func head(of database: Postgres) throws(Problem) -> StoreHead? {
        try database.query("SELECT revision, keyring, catalog FROM pingate.keychain_head") {
            row throws(Problem) in
            StoreHead(revision: try row.next(), keyring: try row.next(), catalog: try row.next())
        }.first
    }

    private func use<Value: Sendable>(_ work: @Sendable (Postgres) throws(Problem) -> Value)
        throws(KeychainError) -> Value
    {
        do { return try database.withLock { database throws(Problem) in try work(database) } } catch {
            throw KeychainError(.notAvailable, error)
        }
    }
}
