import Addresses
import Database
import PKI
import Support

extension SQLiteJournal {
    /// Stores a new chain, or widens the span of time in which a known chain was seen.
    func merge(_ seen: SeenChain) throws(Problem) {
        let sighting = seen.sighting
        let rowOverhead = 512
        let bytes = (sighting.chain + sighting.path).stored.count + rowOverhead
        try database.execute(
            """
            INSERT INTO sightings (digest, bytes, \(Self.sightingColumns))
            VALUES (\(sighting.digest), \(bytes), \(seen.storedValues))
            ON CONFLICT (digest) DO UPDATE SET
                first_seen = min(first_seen, excluded.first_seen), last_seen = max(last_seen, excluded.last_seen)
            """)
    }

    package func seenChains(of host: HostName?, since: Timestamp?) throws(Problem) -> [SeenChain] {
        var conditions: [SQL] = ["TRUE"]
        if let host { conditions.append("host = \(host)") }
        if let since { conditions.append("last_seen >= \(since)") }
        let search: SQL = """
            SELECT \(Self.sightingColumns) FROM sightings
            WHERE \(conditions.joined(by: " AND "))
            ORDER BY host, port, last_seen DESC, id DESC
            """
        var decoder = ChainDecoder(for: database)
        return try database.query(search) { row throws(Problem) in
            try SeenChain(&row, decoder: &decoder)
        }
    }

    static let sightingColumns: SQL =
        "host, port, chain, path, refusal, missed_report_only_pins, first_seen, last_seen"
}
