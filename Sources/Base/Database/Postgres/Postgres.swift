import CPostgres
import Glibc
import Support

/// A connection to a fleet's database, for one thread at a time. It connects at its first use, and again
/// after a failure.
///
/// Every statement runs in a transaction, and nothing is set for the session. A pooler may lend the
/// server's connection to someone else between any two transactions.
package final class Postgres {
    /// The advisory locks that keep the fleet's writers apart. Every release must use the same numbers.
    package enum Lock: Int64 {
        case schema = 0x7067_6174_6500
        case keychain, journal
    }

    private enum TypeID: Oid {
        case bytes = 17
        case integer = 20
        case text = 25
    }

    /// A parameter in PostgreSQL's binary format.
    private struct Parameter {
        /// 0 lets the server infer the type.
        var type: Oid = 0
        /// Nil for NULL.
        var bytes: [UInt8]?

        init(_ value: SQLValue) {
            switch value {
            case .null: break
            case .integer(let number):
                type = TypeID.integer.rawValue
                bytes = withUnsafeBytes(of: number.bigEndian) { Array($0) }
            case .text(let text):
                type = TypeID.text.rawValue
                // PostgreSQL refuses a zero byte in text, and one such record would hold up all behind it.
                bytes = Array(text.utf8).replacing([0], with: Array("\u{FFFD}".utf8))
            case .blob(let blob):
                type = TypeID.bytes.rawValue
                bytes = blob
            }
        }
    }

    /// How long to wait for the result of one statement, before the server counts as down.
    private static let timeout = Duration.seconds(15)

    /// A replica that vanishes while it holds a lock must not keep the others waiting, nor may a statement
    /// go on after its sender has given up.
    private static let serverTimeouts =
        "SET LOCAL idle_in_transaction_session_timeout = '10s'; SET LOCAL statement_timeout = '14s'"

    /// The SQLSTATE of `insufficient_privilege`.
    private static let lacksPrivilege = "42501"

    package let ifOlder: OlderFormat
    private let server: PostgresServer
    /// What the watchdog calls this connection's work.
    private let activity: String
    private let library: LibPQ
    private var connection: OpaquePointer?
    private var isInTransaction = false
    /// A connection that is lost meanwhile is not made again, which would begin another migration.
    private var isMigrating = false

    /// `purpose` tells this connection from the others that the process uses at the same time.
    package init(_ server: PostgresServer, for purpose: String, ifOlder: OlderFormat) throws(Problem) {
        self.ifOlder = ifOlder
        self.server = server
        activity = "the \(purpose)'s connection to the database"
        library = try LibPQ.load()
    }

    deinit { disconnect() }

    package func execute(_ sql: SQL) throws(Problem) { _ = try query(sql) { _ in } }

    /// Every column must be a bigint, text or bytea.
    package func query<Value>(_ sql: SQL, _ read: (inout Row) throws(Problem) -> Value) throws(Problem)
        -> [Value]
    {
        guard isInTransaction else {
            return try transaction(begunBy: "BEGIN") { () throws(Problem) in try query(sql, read) }
        }
        let result = try run { send(sql) }
        defer { library.PQclear(result) }
        let unexpected = Self.damage("a column holds a value that does not belong there")
        return try (0..<library.PQntuples(result)).map { number throws(Problem) in
            let values = (0..<library.PQnfields(result)).map { value(in: result, row: number, column: $0) }
            var row = Row(values, damage: unexpected)
            return try read(&row)
        }
    }

    package func value<Value: SQLStorable>(_ sql: SQL, as type: Value.Type) throws(Problem) -> Value? {
        try query(sql) { row throws(Problem) in try row.next(type) }.first
    }

    /// All of `body` happens or none of it, and nobody else holds the lock meanwhile. If the
    /// connection fails during the commit, this throws though `body` may have taken effect.
    package func transaction<Value>(taking lock: Lock, _ body: () throws(Problem) -> Value) throws(Problem)
        -> Value
    {
        try transaction(begunBy: "BEGIN ISOLATION LEVEL READ COMMITTED") { () throws(Problem) in
            try execute("SELECT pg_advisory_xact_lock(\(lock.rawValue))")
            return try body()
        }
    }

    /// All that `body` reads is from one moment.
    package func readTransaction<Value>(_ body: () throws(Problem) -> Value) throws(Problem) -> Value {
        try transaction(begunBy: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", body)
    }

    package static func damage(_ reason: String) -> Problem {
        Problem("the database is damaged: \(reason)", hint: "restore it from a backup")
    }

    private func transaction<Value>(begunBy begin: StaticString, _ body: () throws(Problem) -> Value)
        throws(Problem) -> Value
    {
        if !isMigrating { try connect() }
        library.PQclear(try run { library.PQsendQuery(connection, "\(begin); \(Self.serverTimeouts)") == 1 })
        isInTransaction = true
        defer { isInTransaction = false }
        do {
            let value = try body()
            try execute("COMMIT")
            return value
        } catch {
            // The server rolls back what a closed connection had begun.
            disconnect()
            throw error
        }
    }

    private func connect() throws(Problem) {
        // Read twice: a server that has restarted sent a last error message before it closed the connection.
        if let connection, library.PQconsumeInput(connection) == 1, library.PQconsumeInput(connection) == 1 {
            return
        }
        disconnect()
        connection = Watchdog.shared.watch(activity, allowing: server.connectingTime) {
            library.connection(with: server.parameters) { library.PQconnectdbParams($0, $1, $2) }
        }
        guard library.PQstatus(connection) == CONNECTION_OK else {
            throw failure(library.PQerrorMessage(connection))
        }
        _ = library.PQsetNoticeProcessor(connection, { _, _ in }, nil)
        isMigrating = true
        defer { isMigrating = false }
        do { try migrate() } catch {
            disconnect()
            throw error
        }
    }

    private func disconnect() {
        if let connection { Watchdog.shared.watch(activity) { library.PQfinish(connection) } }
        connection = nil
    }

    /// Sends a statement without waiting for its result. Returns false if that fails.
    private func send(_ sql: SQL) -> Bool {
        // PostgreSQL numbers its placeholders: $1, $2 and so on.
        let pieces = sql.text.split(separator: "?", omittingEmptySubsequences: false)
        var text = String(pieces[0])
        for number in pieces.indices.dropFirst() { text += "$\(number)\(pieces[number])" }

        let parameters = sql.parameters.map(Parameter.init)
        let types = parameters.map(\.type)
        let lengths = parameters.map { Int32($0.bytes?.count ?? 0) }
        let binaryFormat: Int32 = 1
        let formats = [Int32](repeating: binaryFormat, count: parameters.count)
        // The extra byte gives even an empty value an address. A null address means NULL.
        let joined: [UInt8] = parameters.flatMap { $0.bytes ?? [] } + [0]
        return joined.withUnsafeBytes { bytes in
            var next = bytes.baseAddress?.assumingMemoryBound(to: CChar.self)
            var starts: [UnsafePointer<CChar>?] = []
            for parameter in parameters {
                starts.append(parameter.bytes == nil ? nil : next)
                next = next?.advanced(by: parameter.bytes?.count ?? 0)
            }
            return library.PQsendQueryParams(
                connection, text, Int32(parameters.count), types, starts, lengths, formats, binaryFormat) == 1
        }
    }

    /// Waits for the results of what `send` sends, and returns the last. The caller must free it with `PQclear`.
    private func run(sending send: () -> Bool) throws(Problem) -> OpaquePointer {
        // Sending blocks for as long as the server does not read.
        guard Watchdog.shared.watch(activity, send) else { throw failure(library.PQerrorMessage(connection)) }
        var last: OpaquePointer?
        do throws(Problem) {
            while let result = try Watchdog.shared.watch(activity, nextResult) {
                library.PQclear(exchange(&last, with: result))
                guard [PGRES_COMMAND_OK, PGRES_TUPLES_OK].contains(library.PQresultStatus(result)) else {
                    throw failure(of: result)
                }
            }
        } catch {
            library.PQclear(last)
            throw error
        }
        guard let last else { throw failure(library.PQerrorMessage(connection)) }
        return last
    }

    private func nextResult() throws(Problem) -> OpaquePointer? {
        let deadline = ContinuousClock.now + Self.timeout
        while library.PQisBusy(connection) == 1 {
            guard ContinuousClock.now < deadline else {
                throw failure("it has not answered for \(Self.timeout.withUnit)")
            }
            var entry = pollfd(fd: library.PQsocket(connection), events: Int16(POLLIN), revents: 0)
            poll(&entry, 1, 500)
            guard library.PQconsumeInput(connection) == 1 else {
                throw failure(library.PQerrorMessage(connection))
            }
        }
        return library.PQgetResult(connection)
    }

    /// Ends the connection, so that none is ever used in an unknown state.
    private func failure(
        _ message: UnsafePointer<CChar>?,
        hint: String = "check that PostgreSQL runs, and `database` in the configuration"
    ) -> Problem {
        let reason = LibPQ.reason(in: message)
        disconnect()
        return Problem("cannot use the database: \(reason)", hint: hint)
    }

    private func failure(of result: OpaquePointer) -> Problem {
        let message = library.PQresultErrorMessage(result)
        let stateField = Int32(UInt8(ascii: "C"))
        guard LibPQ.reason(in: library.PQresultErrorField(result, stateField)) == Self.lacksPrivilege else {
            return failure(message)
        }
        return failure(
            message, hint: "let the user own the database, or else the schema `pingate` and the tables in it")
    }

    private func value(in result: OpaquePointer, row: Int32, column: Int32) -> SQLValue? {
        guard library.PQgetisnull(result, row, column) == 0 else { return .null }
        let bytes = UnsafeRawBufferPointer(
            start: library.PQgetvalue(result, row, column),
            count: Int(library.PQgetlength(result, row, column)))
        switch TypeID(rawValue: library.PQftype(result, column)) {
        case .integer: return .integer(bytes.reduce(0) { $0 << 8 | Int64($1) })
        case .text: return .text(String(decoding: bytes, as: UTF8.self))
        case .bytes: return .blob(Array(bytes))
        case nil: return nil
        }
    }
}
