import Addresses
import Database
import PKI
import Support

extension SQLiteJournal {
    func insert(_ record: ViolationRecord) throws(Problem) {
        let violation = record.violation
        // Asked first because an ignored INSERT uses up a sequence number, and a gap should mean a loss.
        guard try database.value("SELECT 1 FROM violations WHERE id = \(record.id)", as: Int.self) == nil
        else { return }
        var chain: Int64?
        if let certificates = violation.chain { chain = try identifier(of: certificates) }
        try database.execute(
            """
            INSERT INTO violations (\(Self.recordColumns), chain) VALUES (
                \(record.id), \(record.time), \(record.count), \(violation.kind), \(violation.action),
                \(violation.detail), \(violation.host), \(violation.port), \(violation.address),
                \(violation.caller), \(violation.client), \(violation.identity), \(violation.rule?.file.text),
                \(violation.rule?.line), \(violation.expectedPins.map(StoredPins.init)),
                \(violation.seenPins.map(StoredPins.init)), \(chain))
            """)
    }

    @discardableResult
    package func readViolations(
        matching filter: ViolationFilter, after position: JournalPosition?, _ visit: (ViolationRecord) -> Void
    ) throws(Problem) -> JournalPosition {
        let conditions: [SQL?] = [
            "TRUE", position.map { "sequence > \($0.sequence)" }, filter.id.map { "id = \($0)" },
            filter.since.map { "time >= \($0)" }, filter.host.map { "host = \($0)" },
            filter.port.map { "port = \($0)" }, filter.kind.map { "kind = \($0)" },
        ]
        // For a follower, NOT INDEXED leaves only the quick way: along the few new rows.
        let search: SQL = """
            SELECT sequence FROM violations \(position == nil ? "" as SQL : "NOT INDEXED")
            WHERE \(conditions.compactMap { $0 }.joined(by: " AND ")) ORDER BY time, sequence
            """
        let (matches, end) = try database.readTransaction { () throws(Problem) in
            let matches = try database.query(search) { row throws(Problem) in try row.next(Int64.self) }
            return (matches, try database.value("SELECT max(sequence) FROM violations", as: Int64?.self))
        }
        // Fetched a page at a time and visited outside any transaction, so a slow reader holds nothing up.
        var decoder = ChainDecoder(for: database)
        for start in stride(from: 0, to: matches.count, by: 200) {
            try records(at: matches[start...].prefix(200), decoder: &decoder).forEach(visit)
        }
        return JournalPosition(sequence: max(end.flatMap { $0 } ?? 0, position?.sequence ?? 0))
    }

    private static let recordColumns: SQL = """
        id, time, count, kind, action, detail, host, port, address, caller, client, identity,
        rule_file, rule_line, expected_pins, seen_pins
        """

    private func records(
        at sequences: ArraySlice<Int64>, decoder: inout ChainDecoder
    ) throws(Problem) -> [ViolationRecord] {
        let page: SQL = """
            SELECT \(Self.recordColumns), (SELECT certificates FROM chains WHERE chains.id = chain)
            FROM violations WHERE sequence IN (\(sequences.map { "\($0)" as SQL }.joined(by: ",")))
            ORDER BY time, sequence
            """
        return try database.query(page) { row throws(Problem) in
            let (id, time, count): (ViolationID, Timestamp, Int) = try (row.next(), row.next(), row.next())
            var violation = try Violation(kind: row.next(), action: row.next(), detail: row.next())
            violation.host = try row.next(HostName?.self)
            violation.port = try row.next(UInt16?.self)
            violation.address = try row.next(SocketAddress?.self)
            violation.caller = try row.next(String?.self)
            violation.client = try row.next(SocketAddress?.self)
            violation.identity = try row.next(String?.self)
            let (file, line) = try (row.next(String?.self), row.next(Int?.self))
            violation.rule = file.map { SourceLine(file: FilePath($0), line: line) }
            violation.expectedPins = try row.next(StoredPins?.self)?.pins
            violation.seenPins = try row.next(StoredPins?.self)?.pins
            if let stored = try row.next([UInt8]?.self) { violation.chain = try decoder.decode(stored) }
            return ViolationRecord(id: id, time: time, violation: violation, count: count)
        }
    }

    /// A chain is stored once, however many records show it.
    private func identifier(of chain: [Certificate]) throws(Problem) -> Int64? {
        let stored = chain.stored
        let digest = stored.sha256
        if let known = try database.value("SELECT id FROM chains WHERE digest = \(digest)", as: Int64.self) {
            return known
        }
        return try database.value(
            "INSERT INTO chains (digest, certificates) VALUES (\(digest), \(stored)) RETURNING id",
            as: Int64.self)
    }
}
