// Database gives the keychain and the journal one way to use SQLite and PostgreSQL.
//
// `Database` is a connection to a SQLite file, which it migrates by a `Schema`. `Postgres` is a connection
// to a fleet's server. Both run `SQL`, whose interpolated values are bound as parameters, and return `Row`s.

import CSQLite
import Glibc
import Support

/// A connection to a SQLite file, for one thread at a time. A commit is on disk when it returns, and no
/// file is made outside the database's own folder.
package final class Database {
    package let file: FilePath
    /// Whether the file is in an older format, and this is a copy of it in memory that sees no later change.
    package private(set) var isSnapshot = false
    let schema: Schema
    private(set) var connection: OpaquePointer?
    /// Prepared statements that are not in use, by their text.
    private var statements: [String: OpaquePointer] = [:]

    private static let cachedStatementLimit = 64
    /// How long to wait for another connection's lock.
    private static let timeout = Duration.seconds(10)

    /// With `creating`, a missing file is made, for its owner alone; its folder must exist.
    package init(file: FilePath, schema: Schema, creating: Bool, ifOlder: OlderFormat = .upgrade)
        throws(Problem)
    {
        self.file = file
        self.schema = schema
        if creating, !file.exists {
            // A file that SQLite made would be readable by all. The -wal and -shm files copy these permissions.
            do {
                try file.create([], permissions: 0o600)
            } catch {
                // Another process may have made it meanwhile.
                guard file.exists else { throw error }
            }
        }
        // An absolute path cannot be mistaken for a `file:` URI or `:memory:`.
        let flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX
        try check(sqlite3_open_v2(file.absolute.text, &connection, flags, nil))
        try check(sqlite3_busy_timeout(connection, Int32(Self.timeout.wholeMilliseconds)))
        try check(shim_set_option(connection, SQLITE_DBCONFIG_DEFENSIVE, 1))
        try check(shim_set_option(connection, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0))
        // Until the file is known to be ours, closing must not checkpoint, which would change it.
        try check(shim_set_option(connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1))
        try run(
            script: """
                PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY; PRAGMA foreign_keys = ON;
                PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 4194304
                """)
        if ifOlder == .leave, try isOutdated() { try switchToSnapshot() }
        try migrate()
        try check(shim_set_option(connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0))
    }

    deinit { close() }

    /// Runs one statement. For an INSERT, UPDATE or DELETE, returns how many rows it changed.
    @discardableResult
    package func execute(_ sql: SQL) throws(Problem) -> Int {
        _ = try query(sql) { _ in }
        return Int(sqlite3_changes(connection))
    }

    package func query<Value>(
        _ sql: SQL, _ read: (inout Row) throws(Problem) -> Value
    ) throws(Problem) -> [Value] {
        let statement = try takeStatement(for: sql.text)
        defer { putBack(statement, for: sql.text) }
        for (index, value) in zip(Int32(1)..., sql.parameters) {
            try check(Self.bind(value, at: index, in: statement))
        }
        var values: [Value] = []
        while true {
            let status = sqlite3_step(statement)
            if status == SQLITE_DONE { return values }
            guard status == SQLITE_ROW else { throw failure() }
            var row = Row(at: statement, damage: unexpectedValue)
            values.append(try read(&row))
        }
    }

    /// The first column of the first row, or nil if there is no row.
    package func value<Value: SQLStorable>(_ sql: SQL, as type: Value.Type) throws(Problem) -> Value? {
        try query(sql) { row throws(Problem) in try row.next(type) }.first
    }

    /// All of `body` happens or none of it, and nobody else writes meanwhile. Transactions do not nest.
    package func transaction<Value>(_ body: () throws(Problem) -> Value) throws(Problem) -> Value {
        try transaction(begunBy: "BEGIN IMMEDIATE", body)
    }

    /// All that `body` reads is from one moment. It holds up no writer.
    package func readTransaction<Value>(_ body: () throws(Problem) -> Value) throws(Problem) -> Value {
        try transaction(begunBy: "BEGIN", body)
    }

    /// Moves the write-ahead log into the file and empties the log, so that no earlier version of a row is left there.
    /// False if another connection's transaction was in the way.
    @discardableResult
    package func checkpoint() throws(Problem) -> Bool {
        let wasBlocked = try value("PRAGMA wal_checkpoint(TRUNCATE)", as: Bool.self)
        return wasBlocked == false
    }

    /// Writes the database as it is at one moment to a new file. It holds up no writer.
    package func copy(to target: FilePath) throws(Problem) {
        try target.create([], permissions: 0o600)
        try execute("VACUUM INTO \(target.absolute.text)")
    }

    /// Reads the whole file, and throws if its structure is damaged.
    package func checkIntegrity() throws(Problem) {
        let verdict = try value("PRAGMA integrity_check(1)", as: String.self)
        guard verdict == "ok" else { throw damage(verdict ?? "it cannot be checked") }
    }

    func run(script: String) throws(Problem) { try check(sqlite3_exec(connection, script, nil, nil, nil)) }

    /// SQLite does not wait for the lock that this change of mode needs, so the waiting is done here.
    func useWriteAheadLog() throws(Problem) {
        let deadline = ContinuousClock.now + Self.timeout
        while true {
            let status = sqlite3_exec(connection, "PRAGMA journal_mode = WAL", nil, nil, nil)
            guard status == SQLITE_BUSY, ContinuousClock.now < deadline else { return try check(status) }
            usleep(.random(in: 1000...10000))
        }
    }

    private lazy var unexpectedValue: Problem = damage("a column holds a value that does not belong there")

    private func switchToSnapshot() throws(Problem) {
        var snapshot: OpaquePointer?
        sqlite3_open_v2(":memory:", &snapshot, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nil)
        let copying = sqlite3_backup_init(snapshot, "main", connection, "main")
        let status = copying.map { sqlite3_backup_step($0, -1) }
        sqlite3_backup_finish(copying)
        close()
        connection = snapshot
        guard status == SQLITE_DONE else { throw failure() }
        isSnapshot = true
    }

    private func close() {
        for statement in statements.values { sqlite3_finalize(statement) }
        statements = [:]
        sqlite3_close(connection)
    }

    private func transaction<Value>(
        begunBy begin: SQL, _ body: () throws(Problem) -> Value
    ) throws(Problem) -> Value {
        try execute(begin)
        do {
            let value = try body()
            try execute("COMMIT")
            return value
        } catch {
            // After some failures SQLite has rolled back already, and this is refused harmlessly.
            _ = try? execute("ROLLBACK")
            throw error
        }
    }

    private func check(_ status: Int32) throws(Problem) {
        guard status == SQLITE_OK else { throw failure() }
    }

    /// A statement leaves the cache while in use, so that a query may run inside another like it.
    private func takeStatement(for text: String) throws(Problem) -> OpaquePointer {
        var statement = statements.removeValue(forKey: text)
        if statement == nil { try check(sqlite3_prepare_v2(connection, text, -1, &statement, nil)) }
        guard let statement else { throw Problem("an empty statement was given to the \(schema.name)") }
        return statement
    }

    private func putBack(_ statement: OpaquePointer, for text: String) {
        sqlite3_reset(statement)
        sqlite3_clear_bindings(statement)
        if statements.count < Self.cachedStatementLimit, statements[text] == nil {
            statements[text] = statement
        } else {
            sqlite3_finalize(statement)
        }
    }

    private static func bind(_ value: SQLValue, at index: Int32, in statement: OpaquePointer) -> Int32 {
        switch value {
        case .null: sqlite3_bind_null(statement, index)
        case .integer(let number): sqlite3_bind_int64(statement, index, number)
        case .text(let text):
            sqlite3_bind_text64(
                statement, index, text, UInt64(text.utf8.count), shim_copy_value(), UInt8(SQLITE_UTF8))
        // An empty array may have no address, and SQLite would store NULL.
        case .blob([]): sqlite3_bind_zeroblob(statement, index, 0)
        case .blob(let bytes):
            sqlite3_bind_blob64(statement, index, bytes, UInt64(bytes.count), shim_copy_value())
        }
    }
}
