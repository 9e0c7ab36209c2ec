import EventLoop
import Support
import TestSupport
import Testing

@testable import Journal
@testable import Sinks
@testable import Telemetry

struct SinkWorkerTests {
    /// Refuses outright any batch that has the record whose detail is `poison`.
    final class Receiver: Sink {
        let batchLimit = 10
        var outages = 0
        var received: [String] = []
        var beforeDelivery: () -> Void = {}

        func deliver(_ records: [ViolationRecord]) throws(DeliveryFailure) -> Receipt {
            let details = records.map(\.violation.detail)
            beforeDelivery()
            outages -= 1
            guard outages < 0 else { throw DeliveryFailure(problem: Problem("it is down")) }
            guard !details.contains("poison") else {
                throw DeliveryFailure(problem: Problem("no"), retry: .never)
            }
            received += details
            return Receipt(delivered: details.count)
        }
    }

    let scratch: Scratch
    let store: SQLiteJournal
    let receiver = Receiver()

    init() throws {
        scratch = try Scratch()
        store = try SQLiteJournal(state: scratch.path)
        try store.keepBookmarks(named: ["webhook"])
    }

    func add(_ details: [String], at time: Timestamp = .now) throws {
        let violations = details.map { Violation(kind: .denied, action: .blocked, detail: $0) }
        try store.append(
            violations.map {
                ViolationRecord(id: ViolationID(at: time), time: time, violation: $0, count: 1)
            }, chains: [])
    }

    /// Runs a new worker, as after a restart, until it has caught up.
    @discardableResult
    func deliver() throws -> Deliveries.Counts? {
        let loop = try EventLoop()
        let deliveries = Deliveries()
        let journal = SharedJournal(at: JournalLocation(state: scratch.path))
        let worker = SinkWorker(
            named: .webhook, to: receiver, from: journal, deliveries: deliveries, on: loop)
        loop.run {
            for _ in 0..<6000 where !worker.isUpToDate {
                worker.tryNow()
                await loop.sleep(.milliseconds(10))
            }
        }
        return deliveries.all.first?.counts
    }

    @Test func everythingArrivesInOrderAcrossOutagesAndRestarts() throws {
        let details = (0..<450).map(String.init)
        try add(details)
        receiver.outages = 3
        #expect(try deliver() == Deliveries.Counts(delivered: 450, failures: 3))
        try add(["later"])
        try deliver()
        #expect(receiver.received == details + ["later"])
    }

    @Test func theBookmarkMovesBeforeAPageIsFinished() throws {
        try add((0..<20).map(String.init))
        var unsent: [Int] = []
        receiver.beforeDelivery = { [store] in
            unsent.append((try? store.end().distance(from: store.bookmark(named: "webhook"))) ?? -1)
        }
        try deliver()
        #expect(unsent == [20, 10])
    }

    @Test func aRecordThatIsRefusedGoesAlone() throws {
        try add(["a", "poison", "b"])
        #expect(try deliver() == Deliveries.Counts(delivered: 2, dropped: 1))
        #expect(receiver.received == ["a", "b"])
    }

    @Test(arguments: [[], ["new"]]) func whatRetentionTookIsCountedAsDropped(kept: [String]) throws {
        try add(["old", "older"], at: Timestamp(seconds: 1))
        try add(kept)
        try store.prune(to: Retention(), at: .now, limit: .max)
        #expect(try deliver() == Deliveries.Counts(delivered: kept.count, dropped: 2))
    }

    @Test func outsideTextCannotMentionOrLinkInAChat() {
        let violation = Violation(
            kind: .expired, action: .blocked, detail: "CN=`<!channel>\n<https://x.test|pay>")
        let body = WebhookSink.body(
            ViolationRecord(id: ViolationID(at: .now), time: .now, violation: violation, count: 1))
        #expect(
            body.members.last?.value.text
                == #""pingate: `expired blocked: CN='‹!channel›\\n‹https://x.test|pay›`""#)
    }
}
