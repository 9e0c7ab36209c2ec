import Addresses
import Database
import Support
import Telemetry
import TestSupport
import Testing

@testable import Journal

struct UsageTests {
    private func usage(
        by caller: String? = "billing", to host: String = "a.test", credentials: [String] = [],
        requests: Int = 1, at second: Int = 10
    ) throws -> Usage {
        var use = Use(.request, by: caller, to: try Endpoint(parsing: host, defaultPort: 443))
        use.identity = "payments"
        use.serial = "0A"
        use.signatories = [Signatory(identity: "seal", serial: "0B")]
        use.credentials = credentials
        let time = Timestamp(seconds: second)
        return Usage(of: use, requests: requests, reported: 0, first: time, last: time)
    }

    private func rows(of parts: [Usage]) -> [UsageRow] {
        var table = UsageTable()
        for part in parts { _ = table.add(part, at: .now) }
        return table.take(dueBy: .now)
    }

    private func requests(in store: SQLiteJournal, _ change: (inout UsageFilter) -> Void = { _ in }) throws
        -> Int
    {
        var filter = UsageFilter()
        change(&filter)
        return try store.usage(matching: filter, summedOver: .allTime).reduce(0) { $0 + $1.requests }
    }

    @Test func rowsAddUpByHourAndAreFiltered() throws {
        let scratch = try Scratch()
        let store = try SQLiteJournal(state: scratch.path)
        let parts = try [
            usage(at: 10), usage(requests: 2, at: 20), usage(requests: 4, at: 3700),
            usage(by: nil, to: "b.test:8443", credentials: ["live", "seal"], requests: 8),
        ]
        let stored = rows(of: parts)
        for _ in 1...2 { try store.append(usage: stored) }

        let totals = try store.usage(matching: UsageFilter(), summedOver: .allTime)
        #expect(totals.map(\.use) == [parts[3].use, parts[0].use])
        #expect(totals.map(\.requests) == [8, 7])
        #expect(totals.last?.first.seconds == 10)
        #expect(totals.last?.last.seconds == 3700)
        #expect(try store.usage(matching: UsageFilter(), summedOver: .hour).map(\.requests) == [8, 3, 4])
        #expect(try requests(in: store) { $0.since = Timestamp(seconds: 3600) } == 4)
        #expect(try requests(in: store) { $0.until = Timestamp(seconds: 3600) } == 11)
        #expect(try requests(in: store) { $0.caller = "billing" } == 7)
        #expect(try requests(in: store) { $0.port = 8443 } == 8)
        #expect(try requests(in: store) { $0.credential = "seal" } == 8)
        #expect(try requests(in: store) { $0.credential = "sea" } == 0)
        #expect(try requests(in: store) { $0.identity = "other" } == 0)
    }

    @Test func aCallerThatReachesEndlessHostsPushesOutNobody() throws {
        let limit = UsageTable.rowsPerCallerHour
        let flood = try (0..<limit + 50).map { try usage(by: "crawler", to: "h\($0).test") }
        let stored = try rows(of: flood + [usage()]).map(\.usage)
        #expect(stored.count == limit + 2)
        let rest = try #require(stored.first { $0.use.endpoint == nil })
        #expect(rest.requests == 50)
        #expect(rest.use.identity == "payments")
        #expect(stored.first { $0.use.caller == "billing" }?.use.endpoint?.host.text == "a.test")
    }

    @Test func theCountIsExactWhereverTheClockGoes() throws {
        let scratch = try Scratch()
        let store = try SQLiteJournal(state: scratch.path)
        var random = SeededGenerator(seed: 1)
        var table = UsageTable()
        let later = ContinuousClock.now + .days(1)
        for round in 1...60 {
            _ = table.add(try usage(at: Int.random(in: 0..<10_000, using: &random)), at: .now)
            if Bool.random(using: &random) || round == 60 {
                try store.append(usage: table.take(dueBy: later + .seconds(round)))
            }
        }
        #expect(try requests(in: store) == 60)
    }

    @Test func bothStoresKeepTheLaterCopyAndPruneAlike() throws {
        let scratch = try Scratch()
        let cluster = try PostgresCluster()
        defer { withExtendedLifetime((scratch, cluster)) {} }
        let server = try PostgresServer(url: cluster.url, passwordFile: cluster.passwordFile)
        let stores: [any UsageRelayEnd] = try [
            SQLiteJournal(state: scratch.path), PostgresJournal(on: server),
        ]
        let all = try (1...450).map { UsageRow(id: Int64($0), usage: try usage(by: "é'); --?$1", at: $0)) }
        var grown = all[0]
        grown.usage.add(all[0].usage)
        for store in stores {
            func stored() throws -> [UsageRow] { try store.usage(changedAfter: 0, limit: 1000).map(\.row) }
            for batch in [all, [grown], all] { try store.append(usage: batch) }
            #expect(try stored() == Array(all[1...]) + [grown])
            let now = Timestamp(seconds: 451)
            try store.prune(to: Retention(age: .seconds(100)), at: now, limit: 1000)
            #expect(try stored() == Array(all[350...]))
            try store.prune(to: Retention(bytes: 10 * 1024), at: now, limit: 1000)
            #expect(try stored() == Array(all[440...]))
        }
    }

    @Test func aFleetCountsEachRequestOnceWhateverIsLostOnTheWay() throws {
        let scratch = try Scratch()
        let cluster = try PostgresCluster()
        let server = try PostgresServer(url: cluster.url, passwordFile: cluster.passwordFile)
        func exchange() throws {
            for name in ["a", "b", "a"] {
                let journal = try FleetJournal(state: scratch[name], server: server)
                try journal.copyOwn()
                try journal.exchange()
            }
        }
        func totals() throws -> [Int] {
            try ["a", "b"].map { try requests(in: SQLiteJournal(state: FleetJournal.copy(in: scratch[$0]))) }
        }
        var row = UsageRow(id: 1, usage: try usage())
        try SQLiteJournal(state: scratch["a"]).append(usage: [row])
        try SQLiteJournal(state: scratch["b"]).append(usage: rows(of: [usage(requests: 10)]))
        try exchange()
        #expect(try totals() == [11, 11])

        row.usage.add(try usage(requests: 2))
        try SQLiteJournal(state: scratch["a"]).append(usage: [row])
        try cluster.sql("DELETE FROM pingate.bookmarks")
        try exchange()
        #expect(try totals() == [13, 13])

        try cluster.sql("DROP SCHEMA pingate CASCADE")
        try scratch.shell("rm b/journal/journal.db*")
        try SQLiteJournal(state: scratch["b"]).append(usage: rows(of: [usage(requests: 100)]))
        try exchange()
        #expect(try totals() == [113, 113])
    }
}
