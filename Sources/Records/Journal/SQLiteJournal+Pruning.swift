import Database
import Support

extension SQLiteJournal {
    @discardableResult
    package func prune(to retention: Retention, at now: Timestamp, limit: Int) throws(Problem) -> Bool {
        let horizon = now - retention.age
        var removed = 0
        while removed < limit, case let count = try removeOldestViolations(before: horizon), count > 0 {
            removed += count
        }
        if removed < limit { try pruneSightings(to: retention, before: horizon) }
        while removed < limit, try usedBytes() > retention.bytes,
            case let count = try removeOldestViolations(before: .distantFuture), count > 0
        {
            removed += count
        }
        try database.execute("PRAGMA incremental_vacuum(1000)")
        return removed < limit
    }

    /// When room is short, chains that passed are kept before those refused.
    private func pruneSightings(to retention: Retention, before horizon: Timestamp) throws(Problem) {
        try database.execute(
            """
            DELETE FROM sightings WHERE id IN (
                SELECT id FROM (
                    SELECT id, last_seen, row_number() OVER (
                        PARTITION BY host, port, refusal IS NULL ORDER BY last_seen DESC, id DESC) AS place
                    FROM sightings)
                WHERE last_seen < \(horizon) OR place > \(retention.chainsPerEndpoint))
            """)
        try database.execute(
            """
            DELETE FROM sightings WHERE id IN (
                SELECT id FROM (
                    SELECT id, sum(bytes) OVER (ORDER BY refusal IS NOT NULL, last_seen DESC, id DESC) AS total
                    FROM sightings)
                WHERE total > \(retention.bytes / 4))
            """)
    }

    /// In the order of storing, which keeps the chain of seals whole, and a few at a time, which keeps the
    /// write-ahead log small. Returns how many went.
    private func removeOldestViolations(before horizon: Timestamp) throws(Problem) -> Int {
        try database.transaction { () throws(Problem) in
            let oldest = try database.query(
                "SELECT sequence, time FROM violations ORDER BY sequence LIMIT 250"
            ) { row throws(Problem) in
                try (sequence: row.next(Int64.self), time: row.next(Timestamp.self))
            }
            guard let last = oldest.prefix(while: { $0.time < horizon }).last else { return 0 }
            try releaseRecords(through: last.sequence, dated: last.time)
            let removal: SQL = "DELETE FROM violations WHERE sequence <= \(last.sequence) RETURNING chain"
            let chains = try database.query(removal) { row throws(Problem) in try row.next(Int64?.self) }
            for chain in Set(chains.compactMap { $0 }) {
                try database.execute(
                    """
                    DELETE FROM chains
                    WHERE id = \(chain) AND NOT EXISTS (SELECT 1 FROM violations WHERE chain = \(chain))
                    """)
            }
            return chains.count
        }
    }

    private func usedBytes() throws(Problem) -> Int {
        let pages = try database.value("PRAGMA page_count", as: Int.self) ?? 0
        let free = try database.value("PRAGMA freelist_count", as: Int.self) ?? 0
        return (pages - free) * (try database.value("PRAGMA page_size", as: Int.self) ?? 0)
    }
}
