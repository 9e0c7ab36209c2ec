import CPostgres
import Glibc
import Support

/// A connection to a fleet's database, for one thread at a time. It connects at its first use, and again
/// after a failure.
package final class Postgres {
    /// What writers take turns at, across the fleet.
    package enum Turn: Int64 {
        case schema = 0x7067_6174_6500
        case keychain, journal
    }

    private enum TypeID: Oid {
        case bytes = 17
        case integer = 20
        case text = 25
    }

    /// For one statement. A server that hangs is as good as one that is down.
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

    /// All of `body` happens or none of it, and nobody else has that turn meanwhile. After a failure it
    /// may still have happened.
    package func transaction<Value>(taking turn: Turn, _ body: () throws(Problem) -> Value) throws(Problem)
        -> Value
    {
        try transaction(begunBy: "BEGIN ISOLATION LEVEL READ COMMITTED") { () throws(Problem) in
            try execute("SELECT pg_advisory_xact_lock(\(turn.rawValue))")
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
        // A server that has restarted left its farewell, and then the end of the stream.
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
            // A replica that vanishes in its turn must not keep the others waiting.
            try execute("SET idle_in_transaction_session_timeout = '10s'")
            try execute("SET statement_timeout = '14s'")
            try migrate()
        } catch {
            disconnect()
            throw error
        }
    }

    private func disconnect() {
        if let closing = connection.take() { library.PQfinish(closing) }
    }

    private func run(_ sql: SQL) throws(Problem) -> OpaquePointer {
        let pieces = sql.text.split(separator: "?", omittingEmptySubsequences: false)
        let text = pieces.enumerated().map { $0 == 0 ? String($1) : "$\($0)\($1)" }.joined()
        let bound = sql.parameters.map(Self.encode)
        // One byte more, so that even an empty value has an address: none means NULL.
        let joined: [UInt8] = bound.reduce(into: []) { $0 += $1.bytes ?? [] } + [0]
        let isSent = joined.withUnsafeBytes { bytes in
            var next = bytes.baseAddress?.assumingMemoryBound(to: CChar.self)
            let starts: [UnsafePointer<CChar>?] = bound.map { value in
                defer { next = next?.advanced(by: value.bytes?.count ?? 0) }
                return value.bytes == nil ? nil : next
            }
            let (types, lengths) = (
                bound.map { $0.type?.rawValue ?? 0 }, bound.map { Int32($0.bytes?.count ?? 0) }
            )
            let binary = [Int32](repeating: 1, count: bound.count)
            return library.PQsendQueryParams(
                connection, text, Int32(bound.count), types, starts, lengths, binary, 1) == 1
        }
        guard isSent, let result = try nextResult() else { throw failure(library.PQerrorMessage(connection)) }
        do throws(Problem) {
            guard [PGRES_COMMAND_OK, PGRES_TUPLES_OK].contains(library.PQresultStatus(result)) else {
                throw failure(library.PQresultErrorMessage(result))
            }
            // Outside a transaction, the commit can still fail.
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

    private static func encode(_ value: SQLValue) -> (type: TypeID?, bytes: [UInt8]?) {
        switch value {
        case .null: (nil, nil)
        case .integer(let number): (.integer, withUnsafeBytes(of: number.bigEndian) { Array($0) })
        // PostgreSQL refuses a zero byte in text, and one such record would hold up all behind it.
        case .text(let text):
            (
                .text,
                Array(
                    Array(text.utf8).split(separator: 0, omittingEmptySubsequences: false).joined(
                        separator: "\u{FFFD}".utf8))
            )
        case .blob(let bytes): (.bytes, bytes)
        }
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
