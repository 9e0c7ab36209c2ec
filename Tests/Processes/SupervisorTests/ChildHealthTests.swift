import Support
import Testing

@testable import Supervisor

struct ChildHealthTests {
    private struct Watched {
        var now = ContinuousClock.now
        var health: ChildHealth

        init() { health = ChildHealth(at: now) }

        /// Checks once a second, and has the child send `report` before each check.
        mutating func pass(seconds: Int, reporting report: ControlLink.Report? = nil) {
            for _ in 0..<seconds {
                now += .seconds(1)
                health.countTime(upTo: now)
                if let report { health.note(report) }
            }
        }

        mutating func order() { health.noteOrder(at: now) }
    }

    private let silent = ChildStatus.hung("it gave no sign of life for \(Duration.seconds(10).withUnit)")
    private let slow = ChildStatus.hung(
        "it did not carry out an order within \(Duration.seconds(60).withUnit)")

    @Test func aChildHangsAfterTenSecondsWithoutAHeartbeat() {
        var child = Watched()
        child.pass(seconds: 100, reporting: .alive)
        child.pass(seconds: 10)
        #expect(child.health.status == .idle)
        child.pass(seconds: 1)
        #expect(child.health.status == silent)
    }

    @Test(arguments: [nil, ControlLink.Report.alive])
    func anOrderMayTakeAMinuteWhetherTheChildIsStartingOrHasAHeartbeat(report: ControlLink.Report?) {
        var child = Watched()
        child.order()
        child.pass(seconds: 60, reporting: report)
        #expect(child.health.status == .busy)
        child.pass(seconds: 1, reporting: report)
        #expect(child.health.status == slow)
    }

    @Test func eachOfTwoQueuedOrdersGetsItsOwnMinute() {
        var child = Watched()
        child.order()
        child.order()
        child.pass(seconds: 59, reporting: .alive)
        child.health.note(.done)
        child.pass(seconds: 59, reporting: .alive)
        #expect(child.health.status == .busy)
        child.health.note(.done)
        #expect(child.health.status == .idle)
    }

    @Test func timeInWhichTheSupervisorDidNotRunIsNotHeldAgainstTheChild() {
        var child = Watched()
        child.health.note(.alive)
        child.order()
        child.health.countTime(upTo: child.now + .hours(1))
        #expect(child.health.status == .busy)
    }

    @Test func anAnswerThatNobodyAskedForDoesNotAnswerALaterOrder() {
        var child = Watched()
        child.health.note(.done)
        child.order()
        #expect(child.health.status == .busy)
    }
}
