import Database
import PKI
import Support

/// The two ends of the chain of seals. The ledger is sealed too, so that removing records from either end
/// of the journal shows.
struct Ledger {
    /// The last record that retention removed.
    var base = JournalLink(sequence: 0, seal: [])
    /// The last record that was stored.
    var head = JournalLink(sequence: 0, seal: [])
    /// When the writer last found the ledger forged or missing, or a flaw in a record that it was removing.
    var broken: Timestamp?

    /// The columns that the ledger's own seal covers.
    var values: [SQLValue] {
        [
            .integer(base.sequence), .blob(base.seal), .integer(head.sequence), .blob(head.seal),
            broken.sqlValue,
        ]
    }
}

private struct StoredLedger {
    let ledger: Ledger
    /// Whether the ledger matches its seal.
    let isGenuine: Bool
}

/// A record's columns exactly as they are stored, so that an edit shows even if its result cannot be parsed.
private struct SealedRow {
    let link: JournalLink
    let values: [SQLValue]
    let chainDigest: [UInt8]?

    var recordID: String { values.first.flatMap(String.init(sqlValue:)) ?? "" }

    /// Whether the row is unchanged, and was stored right after `previous`.
    func follows(_ previous: JournalLink, under key: JournalKey) -> Bool {
        link == previous.next(holding: values, chainDigest: chainDigest, under: key)
    }
}

extension SQLiteJournal {
    /// Reads the ledger, lets `change` edit it, and stores it under a new seal. Call this in a transaction.
    func changeLedger(_ change: (inout Ledger) throws(Problem) -> Void) throws(Problem) {
        let stored = try? storedLedger(under: key)
        let end = try end().sequence
        var ledger = stored?.ledger ?? Ledger()
        // Only a journal that never had a record may lack a ledger.
        let isGenuine = stored?.isGenuine ?? (end == 0)
        // A new seal on a forged ledger would hide the forgery, so the new seal covers that finding too.
        if !isGenuine || ledger.head.sequence < end {
            ledger.broken = .now
            ledger.head = JournalLink(sequence: end, seal: ledger.head.seal)
        }
        try change(&ledger)
        let values = ledger.values + [.blob(key.seal(ledger.values))]
        try database.execute("DELETE FROM ledger")
        try database.execute("INSERT INTO ledger VALUES (\(values.commaSeparated))")
    }

    package func verify(under key: JournalKey, passingThrough earlier: JournalLink?) throws(Problem)
        -> JournalVerdict
    {
        try database.readTransaction { () throws(Problem) in
            var verdict = JournalVerdict()
            let stored = try storedLedger(under: key)
            let ledger = stored?.ledger ?? Ledger()
            let isNew = try end().sequence == 0
            let isGenuine = stored?.isGenuine ?? isNew
            if !isGenuine {
                verdict.note(.ledger, "the ledger is missing or edited, or was sealed under another key")
            } else if let broken = ledger.broken {
                verdict.note(
                    .ledger, "at \(broken) the gateway found the journal tampered with, or under another key")
            }

            var last = ledger.base
            var hasMetEarlier = earlier == ledger.base
            try forEachSealedRow { row in
                let sequence = row.link.sequence
                // The first comparison keeps the subtraction from overflowing on a tampered number.
                if sequence > last.sequence, sequence - 1 > last.sequence {
                    verdict.noteGap(after: last.sequence, through: sequence - 1)
                } else if !row.follows(last, under: key) {
                    let id = row.recordID.quoted
                    verdict.note(.edited, "record \(sequence), with the id \(id), does not match its seal")
                }
                verdict.records += 1
                last = row.link
                if row.link == earlier { hasMetEarlier = true }
            }

            verdict.noteGap(after: last.sequence, through: ledger.head.sequence)
            if last.sequence >= ledger.head.sequence, last != ledger.head, verdict.flaws.isEmpty {
                verdict.note(.ledger, "the ledger does not end at the last record")
            }
            if let earlier, !hasMetEarlier, earlier.sequence >= ledger.base.sequence {
                verdict.note(.rolledBack, "the journal no longer has record \(earlier.sequence) as it was")
            }
            verdict.head = stored?.ledger.head
            return verdict
        }
    }

    /// Moves the ledger's base up to the record `end`, which pruning is about to remove. A record that was
    /// tampered with, say to look old, marks the ledger as broken. The mark is cleared once pruning reaches
    /// a record that is newer than the mark.
    func advanceLedgerBase(through end: Int64, dated time: Timestamp) throws(Problem) {
        try changeLedger { ledger throws(Problem) in
            if let broken = ledger.broken, broken < time { ledger.broken = nil }
            try forEachSealedRow(through: end) { row in
                if !row.follows(ledger.base, under: key) { ledger.broken = .now }
                ledger.base = row.link
            }
        }
    }

    private func storedLedger(under key: JournalKey) throws(Problem) -> StoredLedger? {
        let search: SQL = "SELECT base, base_seal, head, head_seal, broken, seal FROM ledger LIMIT 1"
        return try database.query(search) { row throws(Problem) -> StoredLedger in
            let base = try JournalLink(sequence: row.next(), seal: row.next())
            let head = try JournalLink(sequence: row.next(), seal: row.next())
            let ledger = Ledger(base: base, head: head, broken: try row.next(Timestamp?.self))
            let seal = try row.next([UInt8].self)
            return StoredLedger(ledger: ledger, isGenuine: seal == key.seal(ledger.values))
        }.first
    }

    private func forEachSealedRow(through end: Int64 = .max, _ visit: (SealedRow) -> Void) throws(Problem) {
        let rows: SQL = """
            SELECT sequence, seal, (SELECT certificates FROM chains WHERE chains.id = chain), \(Self.recordColumns)
            FROM violations WHERE sequence <= \(end) ORDER BY sequence
            """
        _ = try database.query(rows) { row throws(Problem) in
            let sequence = try row.next(Int64.self)
            let seal = [UInt8](sqlValue: try row.next(SQLValue.self)) ?? []
            let chain = try row.next(SQLValue.self)
            var values: [SQLValue] = []
            for _ in 0..<Self.recordColumnCount { values.append(try row.next(SQLValue.self)) }
            var chainDigest: [UInt8]?
            // A chain that is no blob gets an empty digest, which no seal covers.
            if chain != .null { chainDigest = [UInt8](sqlValue: chain)?.sha256 ?? [] }
            let link = JournalLink(sequence: sequence, seal: seal)
            visit(SealedRow(link: link, values: values, chainDigest: chainDigest))
        }
    }
}
