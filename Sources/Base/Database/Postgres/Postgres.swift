import CPostgres
import Glibc
import Support

/// A connection to a fleet's database, for one thread at a time. It connects at its first use, and again
/// after a failure.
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

    private let server: PostgresServer
    private let library: LibPQ
    private var connection: OpaquePointer?
    private var isInTransaction = false

    package init(_ server: PostgresServer) throws(Problem) {
        self.server = server
        library = try LibPQ.load()
    }

    deinit { disconnect() }

    package func execute(_ sql: SQL) throws(Problem) { _ = try query(sql) { _ in } }

    /// Every column must be a bigint, text or bytea.
    package func query<Value>(_ sql: SQL, _ read: (inout Row) throws(Problem) -> Value) throws(Problem)
        -> [Value]
    {
        if !isInTransaction { try connect() }
        let result = try run(sql)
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

    private func transaction<Value>(begunBy begin: SQL, _ body: () throws(Problem) -> Value) throws(Problem)
        -> Value
    {
        try execute(begin)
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
        let keywords = server.parameters.map { UnsafePointer<CChar>(strdup($0.keyword)) }
        let values = server.parameters.map { UnsafePointer<CChar>(strdup($0.value)) }
        defer { for text in keywords + values { free(UnsafeMutablePointer(mutating: text)) } }
        connection = library.PQconnectdbParams(keywords + [nil], values + [nil], 1)
        guard library.PQstatus(connection) == CONNECTION_OK else {
            throw failure(library.PQerrorMessage(connection))
        }
        _ = library.PQsetNoticeProcessor(connection, { _, _ in }, nil)
        do {
            // A replica that vanishes while it holds a lock must not keep the others waiting.
            try execute("SET idle_in_transaction_session_timeout = '10s'")
            try execute("SET statement_timeout = '14s'")
            try migrate()
        } catch {
            disconnect()
            throw error
        }
    }

    private func disconnect() {
        if let connection { library.PQfinish(connection) }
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

    /// Runs a statement. The caller must free the result with `PQclear`.
    private func run(_ sql: SQL) throws(Problem) -> OpaquePointer {
        guard send(sql), let result = try nextResult() else {
            throw failure(library.PQerrorMessage(connection))
        }
        do throws(Problem) {
            guard [PGRES_COMMAND_OK, PGRES_TUPLES_OK].contains(library.PQresultStatus(result)) else {
                throw failure(library.PQresultErrorMessage(result))
            }
            // Outside a transaction, a second result says that the implicit commit failed.
            if let late = try nextResult() {
                defer { library.PQclear(late) }
                throw failure(library.PQresultErrorMessage(late))
            }
            return result
        } catch {
            library.PQclear(result)
            throw error
        }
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
    private func failure(_ message: UnsafePointer<CChar>?) -> Problem {
        let reason = message.map { String(cString: $0) }?.prefix { !$0.isNewline } ?? ""
        disconnect()
        return Problem(
            "cannot use the database: \(reason)",
            hint: "check that PostgreSQL runs, and `database` in the configuration")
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
