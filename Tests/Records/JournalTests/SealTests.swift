import Database
import Support
import TestSupport
import Testing

@testable import Journal

struct SealTests {
    let scratch: Scratch
    let key = JournalKey(bytes: .random(count: 32))
    let store: SQLiteJournal

    init() throws {
        scratch = try Scratch()
        store = try SQLiteJournal(state: scratch.path, key: key)
        var violation = try denial(of: "a.test")
        violation.chain = try Issued.root("Root").server("a.test").chain
        for second in 1...5 { try store.append([ViolationRecord(violation, at: second * 100)], chains: []) }
    }

    func flaws(passingThrough head: JournalLink? = nil) throws -> [JournalVerdict.Flaw.Kind] {
        try store.verify(under: key, passingThrough: head).flaws.map(\.kind).distinct
    }

    @Test func retentionLeavesTheChainWhole() throws {
        for second in [250, 1000] {
            try store.prune(to: Retention(), at: Timestamp(seconds: second) + Retention().age)
            try store.append([ViolationRecord(denial(of: "b.test"), at: 2000)], chains: [])
            #expect(try flaws().isEmpty)
        }
        #expect(try store.verify(under: key, passingThrough: nil).records == 2)
    }

    @Test(
        arguments: [
            ("UPDATE violations SET host = 'b.test' WHERE sequence = 3", .edited),
            ("UPDATE violations SET count = 'many' WHERE sequence = 5", .edited),
            ("UPDATE violations SET chain = NULL WHERE sequence = 1", .edited),
            ("UPDATE chains SET certificates = x'00'", .edited),
            ("DELETE FROM violations WHERE sequence = 1", .gap),
            ("DELETE FROM violations WHERE sequence = 3", .gap),
            ("DELETE FROM violations WHERE sequence = 5", .gap), ("DELETE FROM violations", .gap),
            ("DELETE FROM ledger", .ledger), ("UPDATE ledger SET head = 4", .ledger),
        ] as [(SQL, JournalVerdict.Flaw.Kind)])
    func aChangeIsFoundEvenAfterMoreRecords(change: SQL, flaw: JournalVerdict.Flaw.Kind) throws {
        try store.database.execute(change)
        #expect(try flaws().contains(flaw))
        try store.append([ViolationRecord(denial(of: "b.test"), at: 600)], chains: [])
        #expect(try !flaws().isEmpty)
    }

    @Test func aRecordCannotBeHiddenByMakingItLookOld() throws {
        try store.database.execute("UPDATE violations SET time = 0 WHERE sequence = 1")
        try store.prune(to: Retention(), at: Timestamp(seconds: 50) + Retention().age)
        #expect(try store.violations().count == 4)
        #expect(try flaws() == [.ledger])
    }

    @Test func anotherKeyProvesNothing() throws {
        #expect(try store.verify(under: JournalKey(bytes: [1]), passingThrough: nil).flaws.count == 6)
    }

    @Test func anEarlierHeadShowsAJournalPutBackFromACopy() throws {
        try store.database.checkpoint()
        try scratch.write("copy/journal/journal.db", bytes: store.database.file.read(limit: 1 << 24))
        try store.append([ViolationRecord(denial(of: "b.test"), at: 600)], chains: [])
        let head = try store.verify(under: key, passingThrough: nil).head.flatMap {
            JournalLink($0.description)
        }
        #expect(try flaws(passingThrough: head).isEmpty)
        let copy = try SQLiteJournal(state: scratch["copy"])
        #expect(try copy.verify(under: key, passingThrough: head).flaws.map(\.kind) == [.rolledBack])
    }
}
