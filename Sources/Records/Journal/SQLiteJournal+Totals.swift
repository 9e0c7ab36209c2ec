import Addresses
import Database
import Support

extension SQLiteJournal {
    /// Beyond this many recent records, scanning the whole index by host is quicker than sorting them.
    private static let sortingLimit = 50_000

    package func totals(matching filter: ViolationFilter) throws(Problem) -> [ViolationTotal] {
        let search: SQL = """
            SELECT host, kind, action, caller, sum(count), min(time), max(time)
            FROM violations INDEXED BY \(try indexForTotals(matching: filter))
            WHERE \(filter.condition) GROUP BY host, kind, action, caller ORDER BY host, kind, action, caller
            """
        var totals: [ViolationTotal] = []
        _ = try database.query(search) { row throws(Problem) in
            let host = try row.next(HostName?.self)
            let kind = try row.next(ViolationKind.self)
            let action = try row.next(Violation.Action.self)
            let caller = try row.next(String?.self)
            let count = try row.next(Int.self)
            let first = try row.next(Timestamp.self)
            let last = try row.next(Timestamp.self)

            // The rows of one host and kind are adjacent, and add up to one total.
            var total = ViolationTotal(host: host, kind: kind, first: first, last: last)
            if let previous = totals.last, previous.host == host, previous.kind == kind {
                total = totals.removeLast()
            }
            switch action {
            case .blocked: total.blocked += count
            case .reported: total.reported += count
            }
            if let caller, !total.callers.contains(caller) { total.callers.append(caller) }
            total.first = min(total.first, first)
            total.last = max(total.last, last)
            totals.append(total)
        }
        return totals.sorted { $0.count > $1.count }
    }

    private func indexForTotals(matching filter: ViolationFilter) throws(Problem) -> SQL {
        guard filter.host == nil else { return "violations_by_host" }
        let recent: SQL = """
            SELECT count(*) FROM (
                SELECT 1 FROM violations WHERE time >= \(filter.since?.milliseconds ?? .min) LIMIT \(Self.sortingLimit))
            """
        let count = try database.value(recent, as: Int.self) ?? 0
        return count < Self.sortingLimit ? "violations_by_time" : "violations_by_host"
    }

    package func timeline(matching filter: ViolationFilter, from start: Timestamp, step: Duration, count: Int)
        throws(Problem) -> [TimelineBucket]
    {
        try (0..<count).map { index throws(Problem) in
            var span = filter
            let from = start + step * index
            span.since = max(from, filter.since ?? from)
            span.until = min(from + step, filter.until ?? .distantFuture)
            let search: SQL = """
                SELECT coalesce(sum(count * (action = 'blocked')), 0), coalesce(sum(count), 0)
                FROM violations INDEXED BY violations_by_time WHERE \(span.condition)
                """
            let sums = try database.query(search) { row throws(Problem) in
                try (blocked: row.next(Int.self), all: row.next(Int.self))
            }
            let blocked = sums.first?.blocked ?? 0
            let all = sums.first?.all ?? 0
            return TimelineBucket(start: from, blocked: blocked, reported: all - blocked)
        }
    }

    package func seenEndpoints(since: Timestamp, limit: Int) throws(Problem) -> [SeenEndpoint] {
        let search: SQL = """
            SELECT host, port, max(last_seen) AS latest, refusal FROM sightings WHERE last_seen >= \(since)
            GROUP BY host, port ORDER BY latest DESC LIMIT \(limit)
            """
        return try database.query(search) { row throws(Problem) in
            try SeenEndpoint(
                endpoint: Endpoint(host: row.next(), port: row.next()), lastSeen: row.next(),
                refusal: row.next(ViolationKind?.self))
        }
    }
}
