import Addresses
import Database
import Support

extension SQLiteJournal {
    /// Beyond this many records, reading all in the order of hosts is quicker than sorting some.
    private static let sortingLimit = 50_000

    package func totals(matching filter: ViolationFilter) throws(Problem) -> [ViolationTotal] {
        let recent: SQL = """
            SELECT count(*) FROM (
                SELECT 1 FROM violations WHERE time >= \(filter.since?.milliseconds ?? .min) LIMIT \(Self.sortingLimit))
            """
        let count = try database.value(recent, as: Int.self) ?? 0
        let isFew = filter.host == nil && count < Self.sortingLimit
        let search: SQL = """
            SELECT host, kind, action, caller, sum(count), min(time), max(time)
            FROM violations INDEXED BY \(isFew ? "violations_by_time" as SQL : "violations_by_host")
            WHERE \(filter.condition) GROUP BY host, kind, action, caller ORDER BY host, kind, action, caller
            """
        var totals: [ViolationTotal] = []
        _ = try database.query(search) { row throws(Problem) in
            let (host, kind) = try (row.next(HostName?.self), row.next(ViolationKind.self))
            let (action, caller) = try (row.next(Violation.Action.self), row.next(String?.self))
            let (count, first, last): (Int, Timestamp, Timestamp) = try (row.next(), row.next(), row.next())
            let earlier = totals.last?.host == host && totals.last?.kind == kind ? totals.popLast() : nil
            var total = earlier ?? ViolationTotal(host: host, kind: kind, first: first, last: last)
            if action == .blocked { total.blocked += count } else { total.reported += count }
            if let caller, !total.callers.contains(caller) { total.callers.append(caller) }
            (total.first, total.last) = (min(total.first, first), max(total.last, last))
            totals.append(total)
        }
        return totals.sorted { $0.blocked + $0.reported > $1.blocked + $1.reported }
    }

    package func timeline(matching filter: ViolationFilter, from start: Timestamp, step: Duration, count: Int)
        throws(Problem) -> [TimelineBucket]
    {
        try (0..<count).map { index throws(Problem) in
            var span = filter
            let from = start + step * index
            (span.since, span.until) = (
                max(from, filter.since ?? from), min(from + step, filter.until ?? .distantFuture)
            )
            let search: SQL = """
                SELECT coalesce(sum(count * (action = 'blocked')), 0), coalesce(sum(count), 0)
                FROM violations INDEXED BY violations_by_time WHERE \(span.condition)
                """
            let sums = try database.query(search) { row throws(Problem) in
                try (blocked: row.next(Int.self), all: row.next(Int.self))
            }
            let (blocked, all) = sums.first ?? (0, 0)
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
