import Addresses
import Database
import Support
import Telemetry

/// All that one process has counted of one `Use` in one hour. Only that process adds to the row, so of two
/// copies of it the one with more requests is the later, and storing a copy twice changes nothing.
package struct UsageRow: Hashable, Sendable {
    /// Random, so that no restart or other replica repeats it.
    let id: Int64
    var usage: Usage
}

extension ExchangeKind: SQLStorable {}

/// The statements that SQLite and PostgreSQL have in common.
extension UsageRow {
    static let useColumns: SQL = "kind, caller, host, port, identity, serial, credentials, signatories"
    static let columns: SQL = "id, \(useColumns), requests, reported, first_used, last_used"
    /// About how much a row takes on disk, with its indexes.
    private static let storedBytes = 256

    /// Stores rows, each under a `change` above `latestChange`, which is how a relay finds them. The numbers
    /// follow the clock, so that a store which was emptied or restored does not give out an old one again.
    static func upsert(_ rows: some Sequence<UsageRow>, into table: SQL, after latestChange: Int64) -> SQL {
        let firstChange = max(latestChange + 1, Timestamp.now.milliseconds * 1000)
        let values = zip(firstChange..., rows).map { change, row -> SQL in "(\(change), \(row.storedValues))"
        }
        return """
            INSERT INTO \(table) AS known (change, \(columns)) VALUES \(values.joined(by: ","))
            ON CONFLICT (id) DO UPDATE SET change = excluded.change, requests = excluded.requests,
                reported = excluded.reported, first_used = excluded.first_used, last_used = excluded.last_used
            WHERE excluded.requests > known.requests
            """
    }

    static func selection(from table: SQL, changedAfter change: Int64, limit: Int) -> SQL {
        "SELECT change, \(columns) FROM \(table) WHERE change > \(change) ORDER BY change LIMIT \(limit)"
    }

    /// Removes what is too old, and then the oldest rows beyond a quarter of the journal's size.
    static func removals(from table: SQL, beyond retention: Retention, at now: Timestamp) -> [SQL] {
        [
            "DELETE FROM \(table) WHERE last_used < \(now - retention.age)",
            """
            DELETE FROM \(table) WHERE last_used <= (
                SELECT last_used FROM \(table) ORDER BY last_used DESC
                LIMIT 1 OFFSET \(retention.bytes / 4 / storedBytes))
            """,
        ]
    }

    private var storedValues: SQL {
        let use = usage.use
        let signatories = use.signatories.map { "\($0.serial)\t\($0.identity)\n" }.joined()
        return """
            \(id), \(use.kind), \(use.caller), \(use.endpoint?.host), \(use.endpoint?.port), \(use.identity),
            \(use.serial), \(use.credentials.joined(separator: "\n")), \(signatories), \(usage.requests),
            \(usage.reported), \(usage.first), \(usage.last)
            """
    }
}

/// A row, and its place in one store's order of changes.
struct UsageChange {
    let number: Int64
    let row: UsageRow

    /// Reads a result of `UsageRow.selection`.
    init(reading stored: inout Row) throws(Problem) {
        number = try stored.next()
        row = UsageRow(id: try stored.next(), usage: try Usage(reading: &stored))
    }
}

extension Usage {
    /// Reads `UsageRow.useColumns`, and then the two counts and the two times.
    init(reading row: inout Row) throws(Problem) {
        let kind = try row.next(ExchangeKind.self)
        let caller = try row.next(String?.self)
        let host = try row.next(HostName?.self)
        let port = try row.next(UInt16?.self)
        var use = Use(kind, by: caller, to: nil)
        if let host, let port { use.endpoint = Endpoint(host: host, port: port) }
        use.identity = try row.next(String?.self)
        use.serial = try row.next(String?.self)
        use.credentials = try row.next(String.self).split(separator: "\n").map(String.init)
        use.signatories = try row.next(String.self).split(separator: "\n").map { line in
            let serial = line.prefix { $0 != "\t" }
            return Signatory(identity: String(line.dropFirst(serial.count + 1)), serial: String(serial))
        }
        try self.init(
            of: use, requests: row.next(), reported: row.next(), first: row.next(), last: row.next())
    }
}
