import Support
import Testing

@testable import Supervisor

struct RestartStateTests {
    private let start = ContinuousClock.now

    @Test(arguments: [ChildStatus.closed, .hung("silent")])
    func aChildThatFailsToStartIsTriedAgainAfterAPause(status: ChildStatus) {
        var state = RestartState()
        #expect(state.isStartDue(at: start))
        state.noteStart(at: start)
        #expect(state.update(to: status) == .failedToStart)
        #expect(!state.isStartDue(at: start + .milliseconds(999)))
        #expect(state.isStartDue(at: start + .seconds(1)))
    }

    @Test(arguments: [ChildStatus.closed, .hung("silent")])
    func aChildThatRanIsReportedLostOnceAndReplaced(status: ChildStatus) {
        var state = RestartState()
        state.noteStart(at: start)
        #expect(state.update(to: .idle) == .started)
        #expect(state.update(to: status) == .lost)
        #expect(state.update(to: status) == nil)
        #expect(state.isStartDue(at: start + .minutes(1)))
    }

    @Test func noSecondChildStartsBesideOneThatIsSlowOrRunning() {
        var state = RestartState()
        state.noteStart(at: start)
        #expect(state.update(to: .busy) == nil)
        #expect(!state.isStartDue(at: start + .hours(1)))
        #expect(state.update(to: .idle) == .started)
        #expect(state.update(to: .busy) == nil)
        #expect(state.update(to: .idle) == nil)
        #expect(!state.isStartDue(at: start + .hours(1)))
    }
}
