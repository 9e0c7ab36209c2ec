import Addresses
import Database
import PKI
import Support

/// The journal that a fleet shares. Each replica relays its own records here, and relays everyone's from
/// here to its local copy.
package final class PostgresJournal: JournalIntake, RelayEnd {
    private let database: Postgres
    private var decoder = ChainDecoder(damage: Postgres.damage)

    package init(on server: PostgresServer, ifOlder: OlderFormat = .upgrade) throws(Problem) {
        database = try Postgres(server, for: "journal", ifOlder: ifOlder)
    }

    func requireLatestFormat() throws(Problem) {
        if database.ifOlder == .leave { try database.requireLatestFormat() }
    }

    /// Writers hold a lock, so that records commit in the order of their numbers and no reader skips one.
    package func append(_ records: [ViolationRecord], chains: [SeenChain]) throws(Problem) {
        try database.transaction(taking: .journal) { () throws(Problem) in
            for start in stride(from: 0, to: records.count, by: 200) {
                let rows = records[start...].prefix(200).map { record -> SQL in
                    "(\(record.storedValues.commaSeparated), \(record.violation.chain?.stored))"
                }
                try database.execute(
                    """
                    INSERT INTO pingate.violations (\(SQLiteJournal.recordColumns), chain)
                    VALUES \(rows.joined(by: ",")) ON CONFLICT (id) DO NOTHING
                    """)
            }
            for seen in chains {
                try database.execute(
                    """
                    INSERT INTO pingate.sightings AS known (digest, \(SQLiteJournal.sightingColumns))
                    VALUES (\(seen.sighting.digest), \(seen.storedValues))
                    ON CONFLICT (digest) DO UPDATE SET change = DEFAULT,
                        first_seen = least(known.first_seen, excluded.first_seen),
                        last_seen = greatest(known.last_seen, excluded.last_seen)
                    WHERE excluded.first_seen < known.first_seen OR excluded.last_seen > known.last_seen
                    """)
            }
        }
    }

    @discardableResult
    package func prune(to retention: Retention, at now: Timestamp, limit: Int) throws(Problem) -> Bool {
        let horizon = now - retention.age
        return try database.transaction(taking: .journal) { () throws(Problem) in
            try database.execute(
                """
                DELETE FROM pingate.sightings WHERE change IN (
                    SELECT change FROM (
                        SELECT change, last_seen,
                            row_number() OVER (
                                PARTITION BY host, port, refusal IS NULL ORDER BY last_seen DESC) AS place,
                            sum(length(chain) + length(path) + 512) OVER (
                                ORDER BY refusal IS NOT NULL, last_seen DESC, change) AS total
                        FROM pingate.sightings) AS ranked
                    WHERE last_seen < \(horizon) OR place > \(retention.chainsPerEndpoint)
                        OR total > \(retention.bytes / 4))
                """)
            for removal in UsageRow.removals(from: "pingate.usage", beyond: retention, at: now) {
                try database.execute(removal)
            }
            try database.execute("DELETE FROM pingate.bookmarks WHERE moved < \(horizon)")
            let removal: SQL = """
                WITH ranked AS (
                    SELECT sequence, time,
                        sum(coalesce(length(chain), 0) + 512) OVER (ORDER BY sequence DESC) AS total
                    FROM pingate.violations),
                removed AS (
                    DELETE FROM pingate.violations WHERE sequence IN (
                        SELECT sequence FROM ranked WHERE time < \(horizon) OR total > \(retention.bytes)
                        ORDER BY sequence LIMIT \(limit))
                    RETURNING 1)
                SELECT count(*) FROM removed
                """
            let removed = try database.value(removal, as: Int.self) ?? 0
            return removed < limit
        }
    }

    func entries(after position: JournalPosition, limit: Int) throws(Problem) -> [JournalEntry] {
        let page: SQL = """
            SELECT \(SQLiteJournal.recordColumns), chain, sequence FROM pingate.violations
            WHERE sequence > \(position.sequence) ORDER BY sequence LIMIT \(limit)
            """
        return try database.query(page) { row throws(Problem) in try JournalEntry(&row, decoder: &decoder) }
    }

    /// The mark is the highest `change` read so far. A row gets a new `change` whenever it is updated.
    func chains(changedSince mark: inout Int64?) throws(Problem) -> [SeenChain] {
        let changed: SQL = """
            SELECT change, \(SQLiteJournal.sightingColumns) FROM pingate.sightings
            WHERE change > \(mark ?? 0) ORDER BY change
            """
        return try database.query(changed) { row throws(Problem) in
            mark = try row.next(Int64.self)
            return try SeenChain(&row, decoder: &decoder)
        }
    }

    func progress(of relay: String) throws(Problem) -> RelayProgress? {
        let search: SQL = "SELECT sequence, record FROM pingate.bookmarks WHERE name = \(relay)"
        return try database.query(search, RelayProgress.init(reading:)).first
    }

    func note(_ progress: RelayProgress, of relay: String) throws(Problem) {
        try moveBookmark(named: relay, to: progress.sequence, record: progress.record.description)
    }

    private func moveBookmark(named name: String, to sequence: Int64, record: String) throws(Problem) {
        try database.execute(
            """
            INSERT INTO pingate.bookmarks VALUES (\(name), \(sequence), \(record), \(Timestamp.now))
            ON CONFLICT (name) DO UPDATE
            SET sequence = excluded.sequence, record = excluded.record, moved = excluded.moved
            """)
    }
}

extension PostgresJournal: UsageRelayEnd {
    /// Writers hold the lock, so that changes commit in the order of their numbers.
    package func append(usage rows: [UsageRow]) throws(Problem) {
        try database.transaction(taking: .journal) { () throws(Problem) in
            for start in stride(from: 0, to: rows.count, by: 200) {
                let page = rows[start...].prefix(200)
                let latest = try latestUsageChange()
                try database.execute(UsageRow.upsert(page, into: "pingate.usage", after: latest))
            }
        }
    }

    func latestUsageChange() throws(Problem) -> Int64 {
        try database.value("SELECT coalesce(max(change), 0) FROM pingate.usage", as: Int64.self) ?? 0
    }

    func usage(changedAfter change: Int64, limit: Int) throws(Problem) -> [UsageChange] {
        let search = UsageRow.selection(from: "pingate.usage", changedAfter: change, limit: limit)
        return try database.query(search, UsageChange.init(reading:))
    }

    func usageProgress(of relay: String) throws(Problem) -> Int64 {
        let search: SQL = "SELECT sequence FROM pingate.bookmarks WHERE name = \(relay)"
        return try database.value(search, as: Int64.self) ?? 0
    }

    func noteUsageProgress(_ change: Int64, of relay: String) throws(Problem) {
        try moveBookmark(named: relay, to: change, record: "")
    }
}
