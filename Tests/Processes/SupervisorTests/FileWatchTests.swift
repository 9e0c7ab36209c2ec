import Policy
import Support
import TestSupport
import Testing

@testable import Supervisor

struct FileWatchTests {
    private let scratch: Scratch
    private let start = ContinuousClock.now

    init() throws { scratch = try Scratch() }

    /// Whether the watch reports a change at each of the times, in milliseconds from the start.
    private func reports(_ watch: inout FileWatch, at times: [Int]) -> [Bool] {
        times.map { watch.hasSettledChange(at: start + .milliseconds($0)) }
    }

    @Test func aChangeIsReportedOnceAfterTheQuietTime() throws {
        var watch = FileWatch([try scratch.write("a", "1")])
        #expect(reports(&watch, at: [0, 1000]) == [false, false])
        try scratch.write("a", "22")
        #expect(reports(&watch, at: [2000, 2599, 2600, 9000]) == [false, false, true, false])
    }

    @Test func eachFurtherWriteStartsTheQuietTimeAgain() throws {
        var watch = FileWatch([scratch["new"]])
        try scratch.write("new", "1")
        #expect(reports(&watch, at: [0]) == [false])
        try scratch.write("new", "22")
        #expect(reports(&watch, at: [500, 1000, 1100]) == [false, false, true])
    }

    @Test(arguments: [("workers: 1\n", false), ("workers: 2\n", true)])
    func onlyNewContentsCallForAReload(saved: String, isChange: Bool) throws {
        let sources = Configuration.read(try scratch.write("pingate.yaml", "workers: 1\n")).sources
        // Saved between the reading and the start of the watch.
        try scratch.write("pingate.yaml", saved)
        var watch = SourceWatch(sources, at: start)
        let isReported = watch.hasSettledChange(at: start + .seconds(1))
        #expect(isReported == isChange)
    }

    @Test func aPostponedChangeIsReportedAgain() throws {
        let file = try scratch.write("pingate.yaml", "workers: 1\n")
        var watch = SourceWatch(Configuration.read(file).sources, at: start)
        try scratch.write("pingate.yaml", "workers: 12\n")
        let written = Timestamp.now
        let reading = Configuration.read(file).sources
        let first = [0, 1, 2].map { watch.hasSettledChange(at: start + .seconds($0)) }
        #expect(first == [false, true, false])

        // The file's own time is unknown, but one of these clocks is just after it.
        let clocks = (0..<200).map { written - .milliseconds(300 * $0) }
        let isPostponed = clocks.contains { watch.postpones(reading, at: start + .seconds(2), wallClock: $0) }
        #expect(isPostponed)
        let isReportedAgain = watch.hasSettledChange(at: start + .seconds(3))
        #expect(isReportedAgain)
    }

    @Test func aFileFromThePastOrTheFutureIsNotBeingWritten() throws {
        let file = try scratch.write("a", "1")
        #expect(!FileWatch.mayStillBeWritten(file, at: .now + .hours(1)))
        #expect(!FileWatch.mayStillBeWritten(file, at: .now - .hours(1)))
    }
}
