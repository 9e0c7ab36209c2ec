import Addresses
import Database
import PKI
import Support

extension SQLiteJournal {
    func merge(_ seen: SeenChain) throws(Problem) {
        let sighting = seen.sighting
        let (chain, path) = (sighting.chain.stored, sighting.path.stored)
        let verdict =
            "\(sighting.endpoint) \(sighting.refusal?.rawValue ?? "") \(sighting.missedReportOnlyPins)"
        let digest = (chain.sha256 + path.sha256 + verdict.utf8).sha256
        try database.execute(
            """
            INSERT INTO sightings (digest, bytes, \(Self.sightingColumns)) VALUES (
                \(digest), \(chain.count + path.count + 512), \(sighting.endpoint.host),
                \(sighting.endpoint.port), \(chain), \(path), \(sighting.refusal),
                \(sighting.missedReportOnlyPins), \(seen.firstSeen), \(seen.lastSeen))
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
            let sighting = try Sighting(
                endpoint: Endpoint(host: row.next(), port: row.next()), chain: decoder.decode(row.next()),
                path: decoder.decode(row.next()), refusal: row.next(ViolationKind?.self),
                missedReportOnlyPins: row.next())
            return try SeenChain(sighting: sighting, firstSeen: row.next(), lastSeen: row.next())
        }
    }

    private static let sightingColumns: SQL =
        "host, port, chain, path, refusal, missed_report_only_pins, first_seen, last_seen"
}
