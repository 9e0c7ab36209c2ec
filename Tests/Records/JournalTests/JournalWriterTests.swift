import Addresses
import Foundation
import Support
import Synchronization
import TestSupport
import Testing

@testable import Journal
@testable import Telemetry

struct JournalWriterTests {
    /// A store whose disk the test can fill or stall.
    final class Disk: JournalIntake, Sendable {
        let isFull = Atomic(false)
        let stall = DispatchGroup()
        let stored = Guarded<[ViolationRecord]>([])
        let usage = Guarded<[UsageRow]>([])

        func append(_ records: [ViolationRecord], chains: [SeenChain]) throws(Problem) {
            stall.wait()
            if isFull.load(ordering: .relaxed) { throw Problem("the disk is full") }
            stored.withLock { $0 += records }
        }

        func append(usage rows: [UsageRow]) throws(Problem) {
            if isFull.load(ordering: .relaxed) { throw Problem("the disk is full") }
            usage.withLock { $0 += rows }
        }

        func violations() throws -> [ViolationRecord] { stored.withLock { $0 } }
        func prune(to retention: Retention, at now: Timestamp, limit: Int) -> Bool { true }
    }

    let scratch: Scratch
    let log: ServerLog

    init() throws {
        scratch = try Scratch()
        log = ServerLog(to: Descriptor(creat(scratch["log"].text, 0o600)))
    }

    @Test func aRecordIsStoredAndLoggedWithoutAClose() throws {
        let writer = try JournalWriter(store: SQLiteJournal(state: scratch.path), log: log)
        let sighting = try Issued.root("Root").server("a.test").sighting(at: "a.test")
        let id = writer.record(try denial(of: "a.test"))
        writer.saw(sighting)
        let reader = try SQLiteJournal(state: scratch.path)
        try waitUntil("the sighting") {
            try reader.seenChains(of: nil, since: nil).map(\.sighting) == [sighting]
        }
        let record = try #require(try reader.violations().first)
        log.flush()
        #expect(record.id == id)
        #expect(
            try scratch.read("log").hasPrefix(
                #"{"time":"\#(record.time.precise)","level":"warning","event":"violation","id":"\#(id)","kind":"#
            ))
        writer.close()
    }

    @Test func aStormIsCountedExactlyUnderTheIdsThatCallersWereGiven() throws {
        let writer = try JournalWriter(store: SQLiteJournal(state: scratch.path), log: log)
        let given = Guarded<[ViolationID: Int]>([:])
        let violations = try ["a.test", "b.test"].map { try denial(of: $0) }
        let start = ContinuousClock.now
        DispatchQueue.concurrentPerform(iterations: 10_000) { turn in
            var violation = violations[turn % 2]
            violation.client = SocketAddress(stored: "127.0.0.1:\(turn)")
            let id = writer.record(violation)
            given.withLock { $0[id, default: 0] += 1 }
        }
        let holds = Int((ContinuousClock.now - start) / Coalescer<Int, Int>.hold)
        writer.close()
        let records = try SQLiteJournal(state: scratch.path).violations()
        #expect(Dictionary(uniqueKeysWithValues: records.map { ($0.id, $0.count) }) == given.withLock { $0 })
        #expect(records.count <= 2 * (holds + 2))
        #expect(writer.counts.violations == [.init(kind: .denied, action: .blocked): 10_000])
    }

    @Test func aLongPruningIsDoneInStepsAndFinished() throws {
        let store = try SQLiteJournal(state: scratch.path)
        let violation = try denial(of: "a.test")
        try store.append((0..<1600).map { ViolationRecord(violation, at: $0) }, chains: [])
        #expect(try !store.prune(to: Retention(), at: .now, limit: 1))
        #expect(try store.violations().count == 1350)
        let writer = try JournalWriter(store: SQLiteJournal(state: scratch.path), log: log)
        writer.record(violation)
        try waitUntil("the old records to go", seconds: 50) {
            try store.totals(matching: .init()).map(\.blocked) == [1]
        }
        writer.close()
    }

    @Test func recordsOutlastAFullDisk() throws {
        let disk = Disk()
        disk.isFull.store(true, ordering: .relaxed)
        let writer = try JournalWriter(store: disk, log: log)
        let id = writer.record(try denial(of: "a.test"))
        try waitUntil("the failure") { writer.counts.waitingViolations == 1 }
        disk.isFull.store(false, ordering: .relaxed)
        writer.close()
        log.flush()
        #expect(try disk.violations().map(\.id) == [id])
        #expect(writer.counts.waitingViolations == 0)
        #expect(writer.counts.lostViolations == 0)
        #expect(try scratch.read("log").contains(#""event":"journal-failed","error":"the disk is full""#))
    }

    @Test func whatADiskNeverTakesIsLoggedAndCountedAsLost() throws {
        let disk = Disk()
        disk.isFull.store(true, ordering: .relaxed)
        let writer = try JournalWriter(store: disk, log: log)
        let id = writer.record(try denial(of: "a.test"))
        writer.close()
        log.flush()
        #expect(writer.counts.lostViolations == 1)
        #expect(try scratch.read("log").contains("\(id)"))
        #expect(try scratch.read("log").contains(#""event":"journal-lost","count":1"#))
    }

    @Test func aStalledDiskHoldsUpNoCallerAndBoundsMemory() throws {
        let disk = Disk()
        disk.stall.enter()
        let writer = try JournalWriter(store: disk, log: ServerLog(to: Descriptor(-1)))
        var violation = try denial(of: "a.test")
        writer.limitQueue(toBytes: 64 << 10)
        violation.expectedPins = Array(repeating: try Issued.root("Root").certificate.pin, count: 100)
        for port in 1...UInt16(60) {
            violation.port = port
            writer.record(violation)
        }
        let lost = writer.counts.lostViolations
        disk.stall.leave()
        writer.close()
        #expect(lost > 0)
        #expect(try disk.violations().count + lost == 60)
    }

    @Test func theFirstIsDueAtOnceAndItsRepeatsWithinTheSecond() {
        var coalescer = Coalescer<String, Int>(capacity: 10)
        let start = ContinuousClock.now
        func add(_ key: String, at time: Int) {
            _ = coalescer.add(1, for: key, bytes: 1, at: start + .milliseconds(time)) { $0 += 1 }
        }
        func take(at time: Int) -> [Int] { coalescer.take(dueBy: start + .milliseconds(time)) }
        add("a", at: 0)
        #expect(take(at: 0) == [1])
        for time in [100, 200, 800] { add("a", at: time) }
        add("b", at: 800)
        #expect(take(at: 800) == [1])
        #expect(take(at: 850) == [3])
        add("a", at: 2000)
        #expect(take(at: 2000) == [1])
    }

    @Test func aStalledLogReaderLosesWholeLinesAndIsToldHowMany() throws {
        let pipe = Pipe()
        let log = ServerLog(to: Descriptor(pipe.fileHandleForWriting.fileDescriptor), capacity: 50_000)
        for _ in 0..<400 { log.write(.serving, level: .info, ["text": String(repeating: "x", count: 1000)]) }
        var unread = Data()
        var written = 0
        var dropped = 0
        while written + dropped < 400 {
            unread += pipe.fileHandleForReading.availableData
            while let end = unread.firstIndex(of: 0x0A) {
                let line = try #require(JSONSerialization.jsonObject(with: unread[..<end]) as? [String: Any])
                if let count = line["count"] as? Int { dropped += count } else { written += 1 }
                unread = unread[(end + 1)...]
            }
        }
        #expect(dropped > 0)
        #expect(written + dropped == 400)
    }
}
