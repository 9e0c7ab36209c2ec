import Database
import Support

extension SQLiteJournal {
    @discardableResult
    package func prune(to retention: Retention, at now: Timestamp, limit: Int) throws(Problem) -> Bool {
        let horizon = now - retention.age
        var removed = 0
        while removed < limit {
            let count = try removeOldestViolations(before: horizon)
            if count == 0 { break }
            removed += count
        }
        if removed < limit {
            try pruneSightings(to: retention, before: horizon)
            try pruneUsage(to: retention, at: now)
        }
        // If the journal is still too large, records go whatever their age.
        while removed < limit, try usedBytes() > retention.bytes {
            let count = try removeOldestViolations(before: .distantFuture)
            if count == 0 { break }
            removed += count
        }
        try database.execute("PRAGMA incremental_vacuum(1000)")
        return removed < limit
    }

    /// Prunes by age and by count for each endpoint, and then by size. For size, refused chains go first.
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

    /// Removes one batch of records, and returns how many. They go in the order of storing, which keeps the
    /// chain of seals whole. The batch is small, to keep the write-ahead log small.
    private func removeOldestViolations(before horizon: Timestamp) throws(Problem) -> Int {
        try database.transaction { () throws(Problem) in
            let oldest = try database.query(
                "SELECT sequence, time FROM violations ORDER BY sequence LIMIT 250"
            ) { row throws(Problem) in
                try (sequence: row.next(Int64.self), time: row.next(Timestamp.self))
            }
            guard let last = oldest.prefix(while: { $0.time < horizon }).last else { return 0 }
            try advanceLedgerBase(through: last.sequence, dated: last.time)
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
        let freePages = try database.value("PRAGMA freelist_count", as: Int.self) ?? 0
        let pageSize = try database.value("PRAGMA page_size", as: Int.self) ?? 0
        return (pages - freePages) * pageSize
    }
}
