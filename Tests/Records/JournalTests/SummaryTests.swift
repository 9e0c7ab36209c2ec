import Support
import TestSupport
import Testing

@testable import Journal

struct SummaryTests {
    @Test func totalsAndTimelinesAddUpToTheRecords() throws {
        let scratch = try Scratch()
        let store = try SQLiteJournal(state: scratch.path)
        var random = SeededGenerator(seed: 8)
        let records = try (0..<300).map { second in
            var violation = try denial(
                of: "h\(Int.random(in: 0..<3, using: &random)).test",
                kind: second % 2 == 0 ? .denied : .expired)
            violation.action = Bool.random(using: &random) ? .blocked : .reported
            violation.caller = [nil, "Billing", "batch"].randomElement(using: &random) ?? nil
            var record = ViolationRecord(violation, at: second)
            record.count = .random(in: 1...9, using: &random)
            return record
        }
        try store.append(records, chains: [])
        func sum(_ some: [ViolationRecord], _ action: Violation.Action) -> Int {
            some.filter { $0.violation.action == action }.map(\.count).reduce(0, +)
        }
        let totals = try store.totals(matching: ViolationFilter())
        #expect(totals.count == 6)
        for total in totals {
            let own = records.filter { $0.violation.host == total.host && $0.violation.kind == total.kind }
            #expect(total.blocked == sum(own, .blocked))
            #expect(total.reported == sum(own, .reported))
            #expect(total.first == own.first?.time)
            #expect(total.last == own.last?.time)
            #expect(Set(total.callers) == ["Billing", "batch"])
        }

        var filter = ViolationFilter(since: Timestamp(seconds: 15))
        try filter.set(.search, to: " BILL")
        let chosen = records.filter { $0.violation.caller == "Billing" && $0.time.seconds >= 15 }
        let buckets = try store.timeline(
            matching: filter, from: Timestamp(seconds: 0), step: .seconds(100), count: 3)
        #expect(
            buckets.map(\.blocked)
                == (0..<3).map { span in sum(chosen.filter { $0.time.seconds / 100 == span }, .blocked) })
        filter.limit = 4
        #expect(try store.violations(filter) == chosen.suffix(4))
        try filter.set(.search, to: "h_.%")
        #expect(try store.violations(filter).isEmpty)
    }
}
