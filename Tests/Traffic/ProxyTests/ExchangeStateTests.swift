import HTTP
import Testing
import Upstream

@testable import Proxy

@Suite struct ExchangeStateTests {
    private static let payment = ExchangeState.Safety(isReplayable: false, isIdempotent: false)
    private static let read = ExchangeState.Safety(isReplayable: true, isIdempotent: true)

    @Test func inAnyOrderOfEventsAnExchangeEndsOnceAndRepeatsOnlyWhatIsSafe() {
        for seed in 1...5000 as ClosedRange<UInt64> {
            var simulation = ExchangeSimulation(seed: seed)
            for _ in 0..<30 { simulation.step() }
            simulation.end()
            #expect(simulation.endings == 1, "seed \(seed)")
        }
    }

    /// What is done each time, when every attempt meets the same fate.
    private func outcomes(of fate: RequestFate, for safety: ExchangeState.Safety) -> [ExchangeState
        .FailureAction]
    {
        var state = ExchangeState(hasBody: false, safety: safety)
        var actions: [ExchangeState.FailureAction] = []
        while state.send(mayBeTurnedAway: true, mayAskToResend: false) {
            actions.append(state.originFailed(fate: fate))
        }
        return actions
    }

    @Test func aStaleConnectionIsRetriedOnceAndOnlyForAHarmlessRequest() {
        #expect(outcomes(of: .metStaleConnection, for: Self.payment) == [.fail(.internalError)])
        #expect(
            outcomes(of: .metStaleConnection, for: Self.read) == [
                .retry(onNewConnection: true), .fail(.internalError),
            ])
    }

    @Test func aPaymentThatIsTurnedAwayUnreadIsRetriedUpToTheLimit() {
        #expect(outcomes(of: .unprocessed, for: Self.payment).count == ExchangeState.attemptLimit)
    }
}
