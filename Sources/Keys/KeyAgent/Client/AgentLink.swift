import Dispatch
import Keychain
import Support

/// A client's connection to one agent, and the requests that are waiting for their answers on it.
final class AgentLink: Sendable {
    typealias Outcome = Result<Secret, KeychainError>

    private struct State {
        var waiting: [UInt32: DispatchSemaphore] = [:]
        var outcomes: [UInt32: Outcome] = [:]
        var lastNumber: UInt32 = 0
        /// Why the connection ended. Nil while it is open.
        var ending: KeychainError?
        var endTime: ContinuousClock.Instant?
    }

    static let gone = KeychainError(
        .notAvailable, "the key agent is not running", hint: "see the gateway's log for why")

    let connection: AgentConnection
    private let state = Guarded(State())

    init(_ connection: AgentConnection) { self.connection = connection }

    var isOpen: Bool { state.withLock { $0.ending == nil } }

    /// When the connection ended. Nil while it is open.
    var endTime: ContinuousClock.Instant? { state.withLock { $0.endTime } }

    /// Sends a packed request, and blocks until its answer has come.
    func exchange(_ request: Secret, timeout: Duration) throws(KeychainError) -> Secret {
        let arrival = DispatchSemaphore(value: 0)
        let number = try state.withLock { state throws(KeychainError) in
            if let ending = state.ending { throw ending }
            // When the count wraps around, it skips zero, which is `FrameHeader.closingNumber`.
            state.lastNumber = max(1, state.lastNumber &+ 1)
            state.waiting[state.lastNumber] = arrival
            return state.lastNumber
        }
        // A failed send needs no handling: `receiveAnswers` is then about to end, with the agent's reason.
        connection.send(.request, number: number, body: request)
        _ = arrival.wait(timeout: .now() + .milliseconds(Int(timeout.wholeMilliseconds)))
        let outcome = state.withLock { state -> Outcome? in
            state.waiting[number] = nil
            return state.outcomes.removeValue(forKey: number) ?? state.ending.map(Outcome.failure)
        }
        guard let outcome else {
            throw KeychainError(.notAvailable, "the key agent did not answer within \(timeout.withUnit)")
        }
        return try outcome.get()
    }

    /// Hands each answer to the thread that waits for it, until the connection ends.
    func receiveAnswers() {
        var ending = Self.gone
        do throws(KeychainError) {
            while let frame = try connection.receive(limit: FrameHeader.ownerLimit) {
                let number = frame.header.number
                let outcome = Self.outcome(of: frame)
                if number == FrameHeader.closingNumber, case .failure(let reason) = outcome { throw reason }
                state.withLock { state in
                    guard let arrival = state.waiting.removeValue(forKey: number) else { return }
                    state.outcomes[number] = outcome
                    arrival.signal()
                }
            }
        } catch {
            ending = error
        }
        connection.hangUp()
        state.withLock { state in
            state.ending = ending
            state.endTime = .now
            for arrival in state.waiting.values { arrival.signal() }
        }
    }

    static func outcome(of frame: AgentConnection.Frame) -> Outcome {
        if frame.header.kind == .answer { return .success(frame.body) }
        return .failure((try? KeychainError(unpacking: frame.body)) ?? gone)
    }
}
