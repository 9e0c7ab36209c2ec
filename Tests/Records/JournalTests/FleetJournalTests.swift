import Addresses
import Database
import Support
import TestSupport
import Testing

@testable import Journal

struct FleetJournalTests {
    private func server(of cluster: PostgresCluster) throws -> PostgresServer {
        try PostgresServer(url: cluster.url, passwordFile: cluster.passwordFile)
    }

    private func checkContract(of store: some RelayEnd) throws {
        func records() throws -> [ViolationRecord] {
            try store.entries(after: JournalPosition(sequence: 0), limit: 1000).map(\.record)
        }
        func chains() throws -> [SeenChain] { try store.allChains() }
        let served = try Issued.root("Root").intermediate("Issuing").server("a.test")
        var full = try denial(of: "a.test", kind: .pinMismatch)
        full.port = 443
        full.caller = "é'); --?$1\n"
        full.identity = "payments"
        full.fix = "Pin it."
        full.address = SocketAddress(stored: "[::1]:8443")
        full.client = SocketAddress(stored: "127.0.0.1:0")
        full.rule = SourceLine(file: "pins/a.yaml", line: 7)
        full.failingCertificate = 1
        full.expectedPins = []
        full.seenPins = served.chain.map(\.pin)
        full.chain = served.chain
        let bare = Violation(kind: .callerUnknown, action: .reported, detail: "")
        let batch = [ViolationRecord(full, at: 1)] + (2...450).map { ViolationRecord(bare, at: $0) }
        let sighting = try served.sighting(at: "a.test")
        for second in [20, 400, 10, 30] { try store.append(batch, chains: [SeenChain(sighting, at: second)]) }
        #expect(try records() == batch)
        let merged = SeenChain(
            sighting: sighting, firstSeen: Timestamp(seconds: 10), lastSeen: Timestamp(seconds: 400))
        #expect(try chains() == [merged])

        try store.prune(to: Retention(age: .seconds(100)), at: Timestamp(seconds: 451), limit: 1000)
        #expect(try records() == Array(batch[350...]))
        #expect(try chains() == [merged])
        try store.prune(to: Retention(bytes: 1), at: Timestamp(seconds: 451), limit: 1000)
        #expect(try records().isEmpty)
        #expect(try chains().isEmpty)
    }

    @Test func bothStoresKeepEveryFieldOnceAndPruneAlike() throws {
        let scratch = try Scratch()
        let cluster = try PostgresCluster()
        defer { withExtendedLifetime((scratch, cluster)) {} }
        try checkContract(of: SQLiteJournal(state: scratch.path))
        try checkContract(of: PostgresJournal(on: server(of: cluster)))
    }

    @Test func recordsArriveOnceWhateverIsLostOnTheWay() throws {
        let scratch = try Scratch()
        let cluster = try PostgresCluster()
        func replica(_ name: String) throws -> FleetJournal {
            try FleetJournal(state: scratch[name], server: server(of: cluster))
        }
        func add(_ count: Int, to name: String, detail: String = "No.") throws {
            let violation = Violation(kind: .denied, action: .blocked, detail: detail)
            try SQLiteJournal(state: scratch[name]).append(
                (0..<count).map { ViolationRecord(violation, at: $0) }, chains: [])
        }
        func copy(_ name: String) throws -> SQLiteJournal {
            try SQLiteJournal(state: FleetJournal.copy(in: scratch[name]))
        }
        func counts() throws -> [Int?] {
            try [
                copy("a").violations().count, copy("b").violations().count,
                Int(cluster.sql("SELECT count(*) FROM pingate.violations")),
            ]
        }
        let a = try replica("a")
        let b = try replica("b")
        try add(450, to: "a")
        try add(1, to: "b", detail: "A zero: \0")
        let sighting = try Issued.root("Root").server("a.test").sighting(at: "a.test")
        for second in [1, 2] {
            try SQLiteJournal(state: scratch["a"]).append([], chains: [SeenChain(sighting, at: second)])
            for journal in [a, b, a] { try journal.exchange() }
            #expect(try copy("b").allChains().map(\.lastSeen.seconds) == [second])
        }
        #expect(try counts() == [451, 451, 451])

        try cluster.stop()
        try add(4, to: "a")
        try a.copyOwn()
        #expect(throws: Problem.self) { try a.exchange() }
        #expect(try copy("a").violations().count == 455)
        try cluster.start()
        // As if every replica had died between storing a batch and noting it.
        try cluster.sql("DELETE FROM pingate.bookmarks")
        for journal in [a, b] { try journal.exchange() }
        #expect(try counts() == [455, 455, 455])

        try cluster.sql("DROP SCHEMA pingate CASCADE")
        try scratch.shell("rm b/journal/journal.db*")
        try add(2, to: "b")
        for name in ["b", "a", "b"] { try replica(name).exchange() }
        #expect(try counts() == [457, 457, 456])
    }
}

extension RelayEnd {
    fileprivate func allChains() throws -> [SeenChain] {
        var mark: ChainMark?
        return try chains(changedSince: &mark)
    }
}
