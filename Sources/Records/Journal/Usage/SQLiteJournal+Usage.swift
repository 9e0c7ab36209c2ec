import Database
import Support
import Telemetry

extension SQLiteJournal: UsageRelayEnd {
    package func append(usage rows: [UsageRow]) throws(Problem) {
        try database.transaction { () throws(Problem) in
            for row in rows {
                try database.execute(UsageRow.upsert([row], into: "usage", after: try latestUsageChange()))
            }
        }
    }

    package func usage(matching filter: UsageFilter, summedOver span: UsageSpan) throws(Problem) -> [Usage] {
        let hour: SQL = span == .hour ? "first_used / 3600000," : ""
        let search: SQL = """
            SELECT \(UsageRow.useColumns), sum(requests), sum(reported), min(first_used), max(last_used)
            FROM usage WHERE \(filter.condition) GROUP BY \(hour) \(UsageRow.useColumns)
            ORDER BY \(hour) caller, host, port, min(first_used)
            """
        return try database.query(search, Usage.init(reading:))
    }

    func pruneUsage(to retention: Retention, at now: Timestamp) throws(Problem) {
        for removal in UsageRow.removals(from: "usage", beyond: retention, at: now) {
            try database.execute(removal)
        }
    }

    func latestUsageChange() throws(Problem) -> Int64 {
        try database.value("SELECT coalesce(max(change), 0) FROM usage", as: Int64.self) ?? 0
    }

    func usage(changedAfter change: Int64, limit: Int) throws(Problem) -> [UsageChange] {
        try database.query(
            UsageRow.selection(from: "usage", changedAfter: change, limit: limit), UsageChange.init(reading:))
    }

    func usageProgress(of relay: String) throws(Problem) -> Int64 {
        try database.value("SELECT sequence FROM bookmarks WHERE name = \(relay)", as: Int64.self) ?? 0
    }

    func noteUsageProgress(_ change: Int64, of relay: String) throws(Problem) {
        try database.execute("REPLACE INTO bookmarks VALUES (\(relay), \(change))")
    }
}
