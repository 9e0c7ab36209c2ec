import Database
import Support

/// A keychain in a folder of its own on this machine.
package final class SQLiteStore: KeychainStore {
    private static let schema = Schema(
        name: "keychain", applicationID: 0x7067_6B63,
        migrations: [
            """
            CREATE TABLE head (
                only INTEGER PRIMARY KEY CHECK (only = 1),
                revision INTEGER NOT NULL, keyring BLOB NOT NULL, catalog BLOB NOT NULL);
            CREATE TABLE items (id BLOB PRIMARY KEY NOT NULL, body BLOB NOT NULL);
            """
        ])

    // Two connections, so that a write waiting for the disk holds up no signature.
    private let reader: Guarded<Database>
    private let writer: Guarded<Database>

    package static func folder(in state: FilePath) -> FilePath { state.resolving("keychain") }
    package static func file(in state: FilePath) -> FilePath { folder(in: state).resolving("keychain.db") }

    package init(in state: FilePath, creating: Bool = false) throws(KeychainError) {
        let file = Self.file(in: state)
        guard creating || file.exists else {
            throw KeychainError(
                .noSuchKeychain, "there is no keychain that this user can open in \(state)",
                hint: "run `pingate init`, or run as the keychain's owner, or start `pingate agent`")
        }
        do {
            if creating {
                try file.folder.createFolder(permissions: 0o700)
                // The file is made here, because SQLite gives its other files the owner of this one.
                if (try? file.create([], permissions: 0o600)) != nil { file.giveToOwnerOfFolder() }
            }
            writer = Guarded(try Database(file: file, schema: Self.schema, creating: creating))
            reader = Guarded(try Database(file: file, schema: Self.schema, creating: false))
        } catch {
            throw Self.classify(error)
        }
    }

    package func revision() throws(KeychainError) -> Int { try read(Self.revision) }

    package func head() throws(KeychainError) -> StoreHead { try read(Self.head) }

    package func row(_ id: RowID) throws(KeychainError) -> [UInt8]? {
        try read { database throws(Problem) in
            try database.value(
                "SELECT CAST(body AS BLOB) FROM items WHERE id = \(id.bytes)", as: [UInt8].self)
        }
    }

    package func contents() throws(KeychainError) -> (head: StoreHead, rows: [RowID: [UInt8]]) {
        try read { database throws(Problem) in
            try database.readTransaction { () throws(Problem) in try Self.contents(of: database) }
        }
    }

    package func commit(_ head: StoreHead, rows: RowChanges) throws(KeychainError) -> Bool {
        try commit(head, rows: rows, replacing: head.revision - 1)
    }

    /// Commits only if the store is at `revision`. A new replica goes from zero to its fleet's revision by this.
    package func commit(_ head: StoreHead, rows: RowChanges, replacing revision: Int)
        throws(KeychainError) -> Bool
    {
        do {
            return try writer.withLock { database throws(Problem) in
                let isCommitted = try database.transaction { () throws(Problem) in
                    guard try Self.revision(of: database) == revision else { return false }
                    try Self.write(head, rows: rows, to: database)
                    return true
                }
                // SQLite's write-ahead log would keep a deleted item, or the keyring under its old secret.
                if isCommitted { _ = try? database.checkpoint() }
                return isCommitted
            }
        } catch {
            throw Self.classify(error)
        }
    }

    private func read<Value: Sendable>(_ work: @Sendable (Database) throws(Problem) -> Value)
        throws(KeychainError) -> Value
    {
        do { return try reader.withLock { database throws(Problem) in try work(database) } } catch {
            throw Self.classify(error)
        }
    }

    private static func revision(of database: Database) throws(Problem) -> Int {
        try database.value("SELECT revision FROM head", as: Int.self) ?? 0
    }

    private static func head(of database: Database) throws(Problem) -> StoreHead {
        let heads = try database.query("SELECT revision, keyring, catalog FROM head") { row throws(Problem) in
            StoreHead(revision: try row.next(), keyring: try row.next(), catalog: try row.next())
        }
        guard let head = heads.first else { throw database.damage("it has no keyring") }
        return head
    }

    private static func contents(of database: Database) throws(Problem) -> (StoreHead, [RowID: [UInt8]]) {
        let head = try head(of: database)
        // The casts leave a row of the wrong type to be reported alone, like any other damaged one.
        let rows = try database.query("SELECT CAST(id AS BLOB), CAST(body AS BLOB) FROM items") {
            row throws(Problem) in (RowID(try row.next()), try row.next([UInt8].self))
        }
        // Two rows with one identifier become one empty row, which is then reported as damaged.
        return (head, Dictionary(rows) { _, _ in [] })
    }

    private static func write(_ head: StoreHead, rows: RowChanges, to database: Database)
        throws(Problem)
    {
        try database.execute(
            "REPLACE INTO head VALUES (1, \(head.revision), \(head.keyring), \(head.catalog))")
        for (id, body) in rows {
            try database.execute("DELETE FROM items WHERE id IN (\(id.bytes), CAST(\(id.bytes) AS TEXT))")
            if let body { try database.execute("INSERT INTO items VALUES (\(id.bytes), \(body))") }
        }
    }

    /// `Database` gives no error codes, so the status is told from the message.
    private static func classify(_ problem: Problem) -> KeychainError {
        if problem.message.hasSuffix("the disk is full") { return KeychainError(.diskFull, problem) }
        return KeychainError(problem.message.contains(" is damaged: ") ? .damaged : .inputOutput, problem)
    }
}
