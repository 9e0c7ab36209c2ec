import Testing

@testable import Credentials

struct SigningTurnsTests {
    @Test func aFullQueueRefusesAndAFinishedTurnIsFreeAgain() async throws {
        let turns = SigningTurns(concurrency: 2, waiterLimit: 0, waitLimit: .seconds(600))
        try await turns.take()
        try await turns.take()
        await #expect(throws: SigningFailure.self) { try await turns.take() }
        turns.finish()
        try await turns.take()
    }

    @Test func aTurnThatComesTooLateIsPassedOn() async throws {
        let turns = SigningTurns(concurrency: 1, waiterLimit: 1, waitLimit: .zero)
        // If a refused turn were kept, the second call would wait for ever.
        for _ in 0..<3 { await #expect(throws: SigningFailure.self) { try await turns.take() } }
    }
}
