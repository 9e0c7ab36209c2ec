import Addresses
import CSQLite
import Database
import Support
import Telemetry
import TestSupport
import Testing

@testable import Journal

struct JournalStoreTests {
    let scratch: Scratch
    let store: SQLiteJournal
    let root: Issued

    init() throws {
        scratch = try Scratch()
        store = try SQLiteJournal(state: scratch.path)
        root = try Issued.root("Root")
    }

    @Test func everyFieldComesBackAsItWent() throws {
        let served = try root.intermediate("Issuing").server("a.test")
        var full = try denial(of: "a.test", kind: .pinMismatch)
        full.port = 443
        full.caller = "billing\n\u{1B}"
        full.identity = "payments"
        full.address = SocketAddress(stored: "[::1]:8443")
        full.client = SocketAddress(stored: "127.0.0.1:0")
        full.rule = SourceLine(file: "pins/a:b.yaml", line: 7)
        full.expectedPins = []
        full.seenPins = served.chain.map(\.pin)
        full.chain = served.chain
        let bare = Violation(kind: .callerUnknown, action: .reported, detail: "")
        let records = [ViolationRecord(full, at: 1), ViolationRecord(bare, at: 2)]
        try store.append(records, chains: [])
        #expect(full.address != nil)
        #expect(full.client != nil)
        #expect(try SQLiteJournal.existing(in: scratch.path)?.violations() == records)
    }

    @Test func fieldsThatDoNotApplyAreNull() {
        let record = ViolationRecord(Violation(kind: .cleartext, action: .blocked, detail: "No."), at: 0)
        #expect(
            record.json.text == """
                {"id":"\(record.id)","time":"1970-01-01T00:00:00.000Z","kind":"cleartext","action":"blocked",\
                "host":null,"port":null,"address":null,"caller":null,"client":null,"identity":null,\
                "rule":null,"detail":"No.","expected_pins":null,"seen_pins":null,"chain":null,"count":1,\
                "fix":"\(record.violation.likelyFix)","method":null,"path":null,"trace_id":null}
                """)
    }

    @Test func aRepeatedBatchIsStoredOnce() throws {
        let records = [ViolationRecord(try denial(of: "a.test"), at: 1)]
        for _ in 1...2 { try store.append(records, chains: []) }
        #expect(try store.violations() == records)
    }

    @Test func filtersCombineAndResultsAreOldestFirst() throws {
        var random = SeededGenerator(seed: 1)
        let records = try (0..<450).shuffled(using: &random).map { second in
            let kind: ViolationKind = Bool.random(using: &random) ? .denied : .expired
            return ViolationRecord(try denial(of: "h\(second % 3).test", kind: kind), at: second)
        }
        try store.append(records, chains: [])
        let ordered = records.sorted { $0.time < $1.time }
        let host = try HostName(parsing: "h1.test")
        let since = Timestamp(seconds: 100)
        #expect(try store.violations() == ordered)
        #expect(try store.violations(.init(id: records[9].id)) == [records[9]])
        #expect(
            try store.violations(.init(since: since, host: host, kind: .expired))
                == ordered.filter {
                    $0.time >= since && $0.violation.host == host && $0.violation.kind == .expired
                })
    }

    @Test func aFollowerMissesNothingEvenWhenTheClockStepsBack() throws {
        var seen = [ViolationRecord]()
        var position = JournalPosition?.none
        let records = try [50, 10, 60].map { ViolationRecord(try denial(of: "a.test"), at: $0) }
        for record in records {
            try store.append([record], chains: [])
            for _ in 1...2 {
                position = try store.readViolations(matching: .init(), after: position) { seen.append($0) }
            }
            try store.prune(to: Retention(), at: .now)
        }
        #expect(seen == records)
    }

    @Test func oldRecordsGoWithTheChainsThatOnlyTheyShowed() throws {
        var old = try denial(of: "a.test")
        var new = try denial(of: "b.test")
        old.chain = try root.server("a.test").chain
        new.chain = try root.server("b.test").chain
        let kept = ViolationRecord(new, at: 100)
        try store.append([.init(old, at: 1), .init(new, at: 2), kept], chains: [])
        try store.prune(to: Retention(), at: Timestamp(seconds: 50) + Retention().age)
        #expect(try store.violations() == [kept])
        #expect(try store.database.value("SELECT count(*) FROM chains", as: Int.self) == 1)
    }

    @Test func theOldestGoWhenTheJournalIsTooLarge() throws {
        var violation = try denial(of: "a.test")
        var retention = Retention()
        violation.detail = String(repeating: "x", count: 1000)
        retention.bytes = 1 << 20
        let records = (0..<1500).map { ViolationRecord(violation, at: $0) }
        try store.append(records, chains: [])
        try store.prune(to: retention, at: Timestamp(seconds: 2000))
        try store.database.checkpoint()
        let left = try store.violations()
        #expect(left.count >= 250)
        #expect(left == records.suffix(left.count))
        #expect(try store.database.file.read(limit: 1 << 24).count <= retention.bytes)
    }

    @Test func sightingsMergeByChainAndVerdict() throws {
        let served = try root.server("a.test")
        let passed = try served.sighting(at: "a.test")
        let refused = try served.sighting(at: "a.test", refusal: .expired)
        var missed = passed
        missed.missedReportOnlyPins = true
        try store.append([], chains: [.init(passed, at: 20), .init(refused, at: 25), .init(missed, at: 5)])
        try store.append(
            [], chains: [.init(passed, at: 30), .init(try served.sighting(at: "b.test"), at: 40)])
        try store.append([], chains: [.init(passed, at: 10)])
        let seen = try store.seenChains(of: HostName(parsing: "a.test"), since: nil)
        #expect(seen.map(\.sighting) == [passed, refused, missed])
        #expect(seen.map(\.firstSeen.seconds) == [10, 25, 5])
        #expect(seen.map(\.lastSeen.seconds) == [30, 25, 5])
        #expect(try store.seenChains(of: nil, since: Timestamp(seconds: 30)).count == 2)
    }

    @Test func impostorsDoNotPushOutAChainThatPassed() throws {
        var retention = Retention()
        retention.chainsPerEndpoint = 3
        let genuine = SeenChain(try root.server("a.test").sighting(at: "a.test"), at: 0)
        let impostors = try (1...6).map {
            SeenChain(try root.server("a.test").sighting(at: "a.test", refusal: .pinMismatch), at: $0)
        }
        try store.append([], chains: [genuine] + impostors)
        try store.prune(to: retention, at: Timestamp(seconds: 10))
        #expect(try store.seenChains(of: nil, since: nil) == impostors.reversed().prefix(3) + [genuine])
    }

    @Test func sightingsAreBoundedOverall() throws {
        var retention = Retention()
        retention.bytes = 100_000
        let served = try root.server("a.test")
        try store.append(
            [], chains: (0..<100).map { SeenChain(try served.sighting(at: "h\($0).test"), at: $0) })
        try store.prune(to: retention, at: Timestamp(seconds: 100))
        let times = try store.seenChains(of: nil, since: nil).map(\.lastSeen.seconds).sorted()
        #expect((5...25).contains(times.count))
        #expect(times == Array((0..<100).suffix(times.count)))
    }

    @Test func aJournalInTheFirstFormatOpensWhole() throws {
        func fixture(_ name: String) throws -> String {
            String(savedText: try Project.root.resolving("Tests/Fixtures/\(name)").read(limit: 1 << 20))
        }
        var connection: OpaquePointer?
        sqlite3_open(try scratch.write("old/journal/journal.db", "").text, &connection)
        #expect(sqlite3_exec(connection, try fixture("journal-1.sql"), nil, nil, nil) == SQLITE_OK)
        sqlite3_close(connection)
        let old = try SQLiteJournal(state: scratch["old"])
        // A later release may add fields at the end of a record.
        let expected = try fixture("journal-1.jsonl").split(separator: "\n").map { String($0.dropLast()) }
        #expect(try old.violations().elementsEqual(expected) { $0.json.text.hasPrefix($1) })
        let chains = try old.seenChains(of: nil, since: nil).map(\.sighting)
        #expect(chains.map(\.refusal) == [nil, .pinMismatch])
        #expect(chains.map(\.path.count) == [3, 0])
    }

    @Test func aJournalInTheSecondFormatKeepsItsSealsBesideNewRecords() throws {
        let script = try Project.root.resolving("Tests/Fixtures/journal-2.sql").read(limit: 1 << 20)
        var connection: OpaquePointer?
        sqlite3_open(try scratch.write("old/journal/journal.db", "").text, &connection)
        #expect(sqlite3_exec(connection, String(decoding: script, as: UTF8.self), nil, nil, nil) == SQLITE_OK)
        sqlite3_close(connection)
        let key = try JournalKey(
            in: scratch.write("key", "a key that seals only the journal fixture"))
        // A reader leaves the file as it is, for the release that may still be serving from it.
        let reader = try #require(try SQLiteJournal.existing(in: scratch["old"]))
        #expect(try reader.violations().count == 2)
        #expect(try reader.verify(under: key, passingThrough: nil).flaws.isEmpty)
        #expect(try JournalLocation(state: scratch["old"]).copy(to: scratch["copy.db"]))
        #expect(try JournalLocation(state: scratch["old"]).isOutdated())

        let journal = try SQLiteJournal(state: scratch["old"], key: key)
        #expect(try !JournalLocation(state: scratch["old"]).isOutdated())
        var denial = Violation(kind: .requestDenied, action: .blocked, detail: "No.")
        denial.method = "POST"
        denial.path = "/pay"
        denial.traceID = TraceID("4bf92f3577b34da6a3ce929d0e0e4736")
        try journal.append(
            [ViolationRecord(id: ViolationID(at: .now), time: .now, violation: denial, count: 1)], chains: [])
        #expect(try journal.violations().map(\.violation.path) == [nil, nil, "/pay"])
        #expect(try journal.verify(under: key, passingThrough: nil).flaws.isEmpty)

        #expect(try journal.violations().last?.violation == denial)
        #expect(try journal.usage(matching: UsageFilter(), summedOver: .allTime).isEmpty)

        try journal.database.execute("UPDATE violations SET method = NULL, path = NULL, trace_id = NULL")
        #expect(try journal.verify(under: key, passingThrough: nil).flaws.count == 1)
    }

    @Test func aReaderMakesNoJournal() throws {
        #expect(try SQLiteJournal.existing(in: scratch["elsewhere"]) == nil)
        #expect(!scratch["elsewhere"].exists)
    }
}
