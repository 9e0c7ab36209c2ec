import Glibc
import Support
import Testing

@testable import Supervisor

struct SupervisorStateTests {
    private typealias Event = SupervisorState.Event

    private let now = ContinuousClock.now

    private func run(_ events: [Event]) -> (state: SupervisorState, actions: [SupervisorState.Action]) {
        var state = SupervisorState.serving
        let actions = events.flatMap { state.handle($0, drainTimeout: .seconds(30), at: now) }
        return (state, actions)
    }

    @Test func eachSignalHasItsMeaning() {
        #expect(OperatorSignal(number: SIGTERM) == .stop)
        #expect(OperatorSignal(number: SIGINT) == .stop)
        #expect(OperatorSignal(number: SIGHUP) == .reload)
        #expect(OperatorSignal(number: SIGUSR2) == .upgrade)
        #expect(OperatorSignal(number: SIGCHLD) == nil)
    }

    @Test func aDrainLastsForItsTimeoutAndAGracePeriod() {
        let state = run([.signal(.stop), .signal(.reload), .tick]).state
        #expect(state.isDraining(at: now + .seconds(39)))
        #expect(!state.isDraining(at: now + .seconds(40)))
    }

    @Test func aSecondStopEndsTheDrain() {
        #expect(run([.signal(.stop), .signal(.stop)]).state == .stopped)
        #expect(run([.signal(.upgrade), .successorServing, .signal(.stop)]).state == .stopped)
    }

    @Test func aStopDuringAnUpgradeEndsTheSuccessorFirst() {
        #expect(
            run([.signal(.upgrade), .signal(.stop)]).actions == [.startSuccessor, .endSuccessor, .drain])
    }

    @Test func reloadsGoOnDuringAnUpgrade() {
        #expect(
            run([.signal(.upgrade), .signal(.reload), .tick]).actions == [
                .startSuccessor, .reload, .checkFiles,
            ])
    }

    @Test func anUpgradeThatFailedCanBeTriedAgain() {
        let result = run([.signal(.upgrade), .successorFailed, .signal(.upgrade), .successorServing])
        #expect(result.actions == [.startSuccessor, .startSuccessor, .handOver])
    }

    @Test func inEveryOrderOfEventsThereIsOneSuccessorAtMostAndNothingFollowsADrain() {
        let events: [Event] =
            OperatorSignal.allCases.map(Event.signal) + [.tick, .successorFailed, .successorServing]
        var orders: [[Event]] = [[]]
        for _ in 0..<5 { orders = orders.flatMap { order in events.map { order + [$0] } } }
        for order in orders {
            var state = SupervisorState.serving
            var successors = 0
            var hasDrained = false
            for event in order {
                if event == .successorFailed { successors = 0 }
                for action in state.handle(event, drainTimeout: .seconds(30), at: now) {
                    #expect(!hasDrained, "\(order)")
                    switch action {
                    case .startSuccessor: successors += 1
                    case .endSuccessor: successors -= 1
                    case .drain: #expect(successors == 0, "\(order)")
                    case .handOver: #expect(successors == 1, "\(order)")
                    case .reload, .checkFiles: break
                    }
                    #expect(successors <= 1, "\(order)")
                    hasDrained = action == .drain || action == .handOver
                }
            }
            #expect(state.isServing == !hasDrained, "\(order)")
        }
    }
}
