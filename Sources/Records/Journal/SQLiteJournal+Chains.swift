import Addresses
import Database
import PKI
import Support

extension SQLiteJournal {
    func merge(_ seen: SeenChain) throws(Problem) {
        let sighting = seen.sighting
        let bytes = (sighting.chain + sighting.path).stored.count + 512
        try database.execute(
            """
            INSERT INTO sightings (digest, bytes, \(Self.sightingColumns))
            VALUES (\(sighting.digest), \(bytes), \(seen.storedValues))
            ON CONFLICT (digest) DO UPDATE SET
                first_seen = min(first_seen, excluded.first_seen), last_seen = max(last_seen, excluded.last_seen)
            """)
    }

    package func seenChains(of host: HostName?, since: Timestamp?) throws(Problem) -> [SeenChain] {
        let conditions: [SQL?] = ["TRUE", host.map { "host = \($0)" }, since.map { "last_seen >= \($0)" }]
        let search: SQL = """
            SELECT \(Self.sightingColumns) FROM sightings
            WHERE \(conditions.compactMap { $0 }.joined(by: " AND "))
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
