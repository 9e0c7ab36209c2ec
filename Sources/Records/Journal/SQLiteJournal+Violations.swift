import Addresses
import Database
import PKI
import Support

extension SQLiteJournal {
    private static let pageSize = 200

    /// Seals and stores a record, unless one with its id is stored already.
    func insert(_ record: ViolationRecord, in ledger: inout Ledger) throws(Problem) {
        let existing = try database.value("SELECT 1 FROM violations WHERE id = \(record.id)", as: Int.self)
        guard existing == nil else { return }
        let certificates = record.violation.chain?.stored
        var chainID: Int64?
        if let certificates { chainID = try storeChain(certificates) }
        let values = record.storedValues
        ledger.head = ledger.head.next(holding: values, chainDigest: certificates?.sha256, under: key)
        try database.execute(
            """
            INSERT INTO violations (sequence, seal, chain, \(Self.recordColumns)) VALUES (
                \(ledger.head.sequence), \(ledger.head.seal), \(chainID), \(values.commaSeparated))
            """)
    }

    @discardableResult
    package func readViolations(
        matching filter: ViolationFilter, after position: JournalPosition?, _ visit: (ViolationRecord) -> Void
    ) throws(Problem) -> JournalPosition {
        let search = Self.search(for: filter, after: position)
        var newestFirst: [Int64] = []
        let end = try database.readTransaction { () throws(Problem) in
            newestFirst = try database.query(search) { row throws(Problem) in try row.next(Int64.self) }
            return try self.end()
        }
        // Records are fetched by the page and visited outside any transaction, so that a slow reader holds
        // up no writer.
        let matches = Array(newestFirst.reversed())
        var decoder = ChainDecoder(for: database)
        for start in stride(from: 0, to: matches.count, by: Self.pageSize) {
            let page = matches[start...].prefix(Self.pageSize).commaSeparated
            let found = try entries(where: "sequence IN (\(page)) ORDER BY time, sequence", decoder: &decoder)
            for entry in found { visit(entry.record) }
        }
        return JournalPosition(sequence: max(end.sequence, position?.sequence ?? 0))
    }

    /// The query for the sequence numbers of the matching records, newest first.
    private static func search(for filter: ViolationFilter, after position: JournalPosition?) -> SQL {
        let order: SQL = "ORDER BY time DESC, sequence DESC"
        if let position {
            // NOT INDEXED makes SQLite scan the few new rows by sequence number, which is quickest.
            return """
                SELECT sequence FROM violations NOT INDEXED
                WHERE sequence > \(position.sequence) AND \(filter.condition) \(order)
                """
        }
        let index: SQL = filter.host == nil ? "violations_by_time" : "violations_by_host"
        // A search by id is left to SQLite, which uses the id's own index.
        let indexClause: SQL = filter.id == nil ? "INDEXED BY \(index)" : ""
        let noLimit = -1
        return """
            SELECT sequence FROM violations \(indexClause)
            WHERE \(filter.condition) \(order) LIMIT \(filter.limit ?? noLimit)
            """
    }

    package func end() throws(Problem) -> JournalPosition {
        let last = try database.value(
            "SELECT seq FROM sqlite_sequence WHERE name = 'violations'", as: Int64.self)
        return JournalPosition(sequence: last ?? 0)
    }

    /// The columns that a record's seal covers, in the order in which it covers them.
    static let recordColumns: SQL = """
        id, time, count, kind, action, detail, host, port, address, caller, client, identity,
        rule_file, rule_line, expected_pins, seen_pins, fix, failing_certificate, method, path, trace_id
        """
    static let recordColumnCount = 21

    func entries(where clause: SQL, decoder: inout ChainDecoder) throws(Problem) -> [JournalEntry] {
        let page: SQL = """
            SELECT \(Self.recordColumns), (SELECT certificates FROM chains WHERE chains.id = chain), sequence
            FROM violations WHERE \(clause)
            """
        return try database.query(page) { row throws(Problem) in
            try JournalEntry(&row, decoder: &decoder)
        }
    }

    /// Returns the id of the chain's row. A chain is stored once, however many records refer to it.
    private func storeChain(_ stored: [UInt8]) throws(Problem) -> Int64? {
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
    /// The filter as the condition of a WHERE clause.
    var condition: SQL {
        var conditions: [SQL] = ["TRUE"]
        if let id { conditions.append("id = \(id)") }
        if let since { conditions.append("time >= \(since)") }
        if let until { conditions.append("time < \(until)") }
        if let host { conditions.append("host = \(host)") }
        if let port { conditions.append("port = \(port)") }
        if let kind { conditions.append("kind = \(kind)") }
        if let action { conditions.append("action = \(action)") }
        if let caller { conditions.append("caller = \(caller)") }
        if let text {
            let escaped = text.map { "%_!".contains($0) ? "!\($0)" : "\($0)" }.joined()
            let pattern = "%\(escaped)%"
            conditions.append("(host LIKE \(pattern) ESCAPE '!' OR caller LIKE \(pattern) ESCAPE '!')")
        }
        return conditions.joined(by: " AND ")
    }
}
