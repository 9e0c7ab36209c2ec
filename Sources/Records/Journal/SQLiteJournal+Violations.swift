import Addresses
import Database
import PKI
import Support

extension SQLiteJournal {
    func insert(_ record: ViolationRecord, in ledger: inout Ledger) throws(Problem) {
        let violation = record.violation
        guard try database.value("SELECT 1 FROM violations WHERE id = \(record.id)", as: Int.self) == nil
        else { return }
        let certificates = violation.chain?.stored
        var chain: Int64?
        if let certificates { chain = try identifier(ofChain: certificates) }
        let values = record.storedValues
        ledger.head = ledger.head.next(holding: values, chainDigest: certificates?.sha256, under: key)
        try database.execute(
            """
            INSERT INTO violations (sequence, seal, chain, \(Self.recordColumns)) VALUES (
                \(ledger.head.sequence), \(ledger.head.seal), \(chain),
                \(values.map { "\($0)" as SQL }.joined(by: ",")))
            """)
    }

    @discardableResult
    package func readViolations(
        matching filter: ViolationFilter, after position: JournalPosition?, _ visit: (ViolationRecord) -> Void
    ) throws(Problem) -> JournalPosition {
        // For a follower, NOT INDEXED leaves only the quick way: along the few new rows.
        let index: SQL = filter.host == nil ? "violations_by_time" : "violations_by_host"
        let way: SQL = position != nil ? "NOT INDEXED" : filter.id == nil ? "INDEXED BY \(index)" : ""
        let newer: SQL = position.map { "sequence > \($0.sequence) AND" } ?? ""
        let search: SQL = """
            SELECT sequence FROM violations \(way) WHERE \(newer) \(filter.condition)
            ORDER BY time DESC, sequence DESC LIMIT \(position == nil ? filter.limit ?? -1 : -1)
            """
        let (newestFirst, end) = try database.readTransaction { () throws(Problem) in
            (try database.query(search) { row throws(Problem) in try row.next(Int64.self) }, try self.end())
        }
        // Fetched a page at a time and visited outside any transaction, so a slow reader holds nothing up.
        let matches = Array(newestFirst.reversed())
        var decoder = ChainDecoder(for: database)
        for start in stride(from: 0, to: matches.count, by: 200) {
            let page = matches[start...].prefix(200).map { "\($0)" as SQL }.joined(by: ",")
            let found = try entries("sequence IN (\(page)) ORDER BY time, sequence", decoder: &decoder)
            for entry in found { visit(entry.record) }
        }
        return JournalPosition(sequence: max(end.sequence, position?.sequence ?? 0))
    }

    package func end() throws(Problem) -> JournalPosition {
        let last = try database.value(
            "SELECT seq FROM sqlite_sequence WHERE name = 'violations'", as: Int64.self)
        return JournalPosition(sequence: last ?? 0)
    }

    /// What a seal covers, in this order.
    static let recordColumns: SQL = """
        id, time, count, kind, action, detail, host, port, address, caller, client, identity,
        rule_file, rule_line, expected_pins, seen_pins, fix, failing_certificate
        """
    static let recordColumnCount = 18

    func entries(_ choice: SQL, decoder: inout ChainDecoder) throws(Problem) -> [JournalEntry] {
        let page: SQL = """
            SELECT \(Self.recordColumns), (SELECT certificates FROM chains WHERE chains.id = chain), sequence
            FROM violations WHERE \(choice)
            """
        return try database.query(page) { row throws(Problem) in
            try JournalEntry(&row, decoder: &decoder)
        }
    }

    /// A chain is stored once, however many records show it.
    private func identifier(ofChain stored: [UInt8]) throws(Problem) -> Int64? {
        let digest = stored.sha256
        if let known = try database.value("SELECT id FROM chains WHERE digest = \(digest)", as: Int64.self) {
            return known
        }
        return try database.value(
            "INSERT INTO chains (digest, certificates) VALUES (\(digest), \(stored)) RETURNING id",
            as: Int64.self)
    }
}

extension ViolationFilter {
    var condition: SQL {
        let pattern = text.map { "%\($0.map { "%_!".contains($0) ? "!\($0)" : "\($0)" }.joined())%" }
        let conditions: [SQL?] = [
            "TRUE", id.map { "id = \($0)" }, since.map { "time >= \($0)" }, until.map { "time < \($0)" },
            host.map { "host = \($0)" }, port.map { "port = \($0)" }, kind.map { "kind = \($0)" },
            action.map { "action = \($0)" }, caller.map { "caller = \($0)" },
            pattern.map { "(host LIKE \($0) ESCAPE '!' OR caller LIKE \($0) ESCAPE '!')" },
        ]
        return conditions.compactMap { $0 }.joined(by: " AND ")
    }
}
