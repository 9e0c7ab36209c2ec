import Database
import PKI
import Support

/// The two ends of the chain. It is sealed too, so that records cannot be cut from either end unseen.
struct Ledger {
    /// The last record that retention removed.
    var base = JournalLink(sequence: 0, seal: [])
    var head = JournalLink(sequence: 0, seal: [])
    /// When the writer last found the ledger forged or missing, or a flaw in what it was removing.
    var broken: Timestamp?

    var values: [SQLValue] {
        [
            .integer(base.sequence), .blob(base.seal), .integer(head.sequence), .blob(head.seal),
            broken.sqlValue,
        ]
    }
}

extension SQLiteJournal {
    /// Within a transaction.
    func changeLedger(_ change: (inout Ledger) throws(Problem) -> Void) throws(Problem) {
        let stored = try? storedLedger(under: key)
        let end = try end().sequence
        var ledger = stored?.ledger ?? Ledger()
        // Sealing a forged ledger afresh would hide the forgery, so the fact is sealed with it.
        if !(stored?.isGenuine ?? (end == 0)) || ledger.head.sequence < end {
            (ledger.broken, ledger.head) = (.now, JournalLink(sequence: end, seal: ledger.head.seal))
        }
        try change(&ledger)
        let values = ledger.values + [.blob(key.seal(ledger.values))]
        try database.execute("DELETE FROM ledger")
        try database.execute("INSERT INTO ledger VALUES (\(values.map { "\($0)" as SQL }.joined(by: ",")))")
    }

    package func verify(under key: JournalKey, passingThrough earlier: JournalLink?) throws(Problem)
        -> JournalVerdict
    {
        try database.readTransaction { () throws(Problem) in
            var verdict = JournalVerdict()
            let stored = try storedLedger(under: key)
            let ledger = stored?.ledger ?? Ledger()
            let isNew = try end().sequence == 0
            if !(stored?.isGenuine ?? isNew) {
                verdict.note(.ledger, "the ledger is missing or edited, or was sealed under another key")
            } else if let broken = ledger.broken {
                verdict.note(
                    .ledger, "at \(broken) the gateway found the journal tampered with, or under another key")
            }
            var (last, metEarlier) = (ledger.base, earlier == ledger.base)
            try forEachSealedRow { link, values, chainDigest in
                if link.sequence > last.sequence, link.sequence - 1 > last.sequence {
                    verdict.noteGap(after: last.sequence, through: link.sequence - 1)
                } else if link != last.next(holding: values, chainDigest: chainDigest, under: key) {
                    let id = values.first.flatMap(String.init(sqlValue:)) ?? ""
                    verdict.note(
                        .edited, "record \(link.sequence), with the id \(id.quoted), does not match its seal")
                }
                verdict.records += 1
                (last, metEarlier) = (link, metEarlier || link == earlier)
            }
            verdict.noteGap(after: last.sequence, through: ledger.head.sequence)
            if last.sequence >= ledger.head.sequence, last != ledger.head, verdict.flaws.isEmpty {
                verdict.note(.ledger, "the ledger does not end at the last record")
            }
            if let earlier, !metEarlier, earlier.sequence >= ledger.base.sequence {
                verdict.note(.rolledBack, "the journal no longer has record \(earlier.sequence) as it was")
            }
            verdict.head = stored == nil ? nil : ledger.head
            return verdict
        }
    }

    /// Moves the ledger's base up to a record that is about to go. If what goes was tampered with, say
    /// by making it look old, the ledger keeps the fact until all that was stored by now has gone too.
    func releaseRecords(through end: Int64, dated time: Timestamp) throws(Problem) {
        try changeLedger { ledger throws(Problem) in
            if let broken = ledger.broken, broken < time { ledger.broken = nil }
            try forEachSealedRow(through: end) { link, values, chainDigest in
                if link != ledger.base.next(holding: values, chainDigest: chainDigest, under: key) {
                    ledger.broken = .now
                }
                ledger.base = link
            }
        }
    }

    private func storedLedger(under key: JournalKey) throws(Problem) -> (ledger: Ledger, isGenuine: Bool)? {
        try database.query("SELECT base, base_seal, head, head_seal, broken, seal FROM ledger LIMIT 1") {
            row throws(Problem) -> (ledger: Ledger, isGenuine: Bool) in
            let ledger = try Ledger(
                base: JournalLink(sequence: row.next(), seal: row.next()),
                head: JournalLink(sequence: row.next(), seal: row.next()), broken: row.next(Timestamp?.self))
            return (ledger: ledger, isGenuine: try row.next([UInt8].self) == key.seal(ledger.values))
        }.first
    }

    /// Columns are taken as they are stored, so that an edit is found even if it made no sense.
    private func forEachSealedRow(
        through end: Int64 = .max, _ visit: (JournalLink, [SQLValue], _ chainDigest: [UInt8]?) -> Void
    ) throws(Problem) {
        let rows: SQL = """
            SELECT sequence, seal, (SELECT certificates FROM chains WHERE chains.id = chain), \(Self.recordColumns)
            FROM violations WHERE sequence <= \(end) ORDER BY sequence
            """
        _ = try database.query(rows) { row throws(Problem) in
            let link = try JournalLink(
                sequence: row.next(), seal: [UInt8](sqlValue: row.next(SQLValue.self)) ?? [])
            let chain = try row.next(SQLValue.self)
            var values: [SQLValue] = []
            for _ in 0..<Self.recordColumnCount { values.append(try row.next(SQLValue.self)) }
            visit(link, values, chain == .null ? nil : [UInt8](sqlValue: chain)?.sha256 ?? [])
        }
    }
}
