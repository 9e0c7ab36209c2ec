import HTTP
import TestSupport
import Testing
import Upstream

@testable import Proxy

/// Plays caller, origin and exchange around the state, in any order that they could really come in, and keeps
/// its own account of what each side has seen.
struct ExchangeSimulation {
    var random: SeededGenerator
    var state: ExchangeState
    let safety: ExchangeState.Safety
    let seed: UInt64

    var isConnected = false
    var hasGathered = false
    var bodyFromCaller = 0
    var bodyKept = 0
    /// How often an origin may have acted on the request.
    var timesActedOn = 0
    var hasCallerSeenHead = false
    var hasCallerSeenEnd = false
    var endings = 0

    init(seed: UInt64) {
        self.seed = seed
        random = SeededGenerator(seed: seed)
        let hasBody = Bool.random(using: &random)
        let isIdempotent = Bool.random(using: &random)
        safety = ExchangeState.Safety(isReplayable: isIdempotent && !hasBody, isIdempotent: isIdempotent)
        state = ExchangeState(hasBody: hasBody, safety: safety)
    }

    mutating func step() {
        switch Int.random(in: 0..<20, using: &random) {
        case 0..<4: connect()
        case 4..<7: sendBody()
        case 7..<9: endRequest()
        case 9..<12: answer()
        case 12..<14: endResponse()
        case 14..<18: failOrigin()
        case 18: gather()
        default: end()
        }
    }

    mutating func gather() {
        guard !isConnected, !state.isRequestWhole, bodyFromCaller == 0, !hasGathered else { return }
        hasGathered = state.gatherBody(upTo: 1 << 20)
    }

    mutating func connect() {
        guard !isConnected else { return }
        isConnected = state.send(
            mayBeTurnedAway: .random(using: &random), mayAskToResend: .random(using: &random))
        guard isConnected else { return }
        #expect(endings == 0, "sent after the end, seed \(seed)")
        #expect(!hasCallerSeenHead, "sent again after the caller had an answer, seed \(seed)")
        #expect(bodyKept == bodyFromCaller, "sent with a part of its body missing, seed \(seed)")
        #expect(timesActedOn == 0 || safety.isIdempotent, "a payment was sent twice, seed \(seed)")
        #expect(timesActedOn <= 2, "seed \(seed)")
    }

    mutating func sendBody() {
        let count = Int.random(in: 1...400_000, using: &random)
        switch state.requestBodyCame(count: count) {
        case .sendAndKeep, .keep: bodyKept += count
        case .send: bodyKept = 0
        case .refuse: return end()
        case .ignore: return
        }
        bodyFromCaller += count
        #expect(bodyKept <= (hasGathered ? 1 << 20 : ExchangeState.keptBodyLimit), "seed \(seed)")
    }

    mutating func endRequest() {
        if state.takesBody, state.requestEnded() == .sendAndFinish { finish() }
    }

    mutating func answer() {
        guard isConnected, !hasCallerSeenHead else { return }
        timesActedOn += 1
        if Bool.random(using: &random), state.resendWanted() {
            isConnected = false
        } else {
            state.responseBegan()
            hasCallerSeenHead = true
        }
    }

    mutating func endResponse() {
        guard isConnected, hasCallerSeenHead, !hasCallerSeenEnd else { return }
        hasCallerSeenEnd = true
        if state.responseEnded() { finish() }
    }

    mutating func failOrigin() {
        guard isConnected else { return }
        let fates: [RequestFate] = [
            .unprocessed, .unprocessed, .metStaleConnection, .unknown, .reset(.refusedStream),
            .reset(.noError),
        ]
        let fate = fates[Int.random(in: fates.indices, using: &random)]
        if case .unprocessed = fate {} else { timesActedOn += 1 }
        isConnected = false
        guard case .fail(let code) = state.originFailed(fate: fate) else { return }
        #expect(code != .noError, "a cut would look whole, seed \(seed)")
        #expect(code != .refusedStream, "the caller would think it safe to send again, seed \(seed)")
        end()
    }

    mutating func finish() {
        #expect(hasCallerSeenEnd, "seed \(seed)")
        isConnected = false
        endings += 1
    }

    mutating func end() {
        guard let ending = state.end() else { return }
        isConnected = false
        endings += 1
        #expect((ending == .answer) == !hasCallerSeenHead, "seed \(seed)")
        #expect((ending == .stopReading) == hasCallerSeenEnd, "seed \(seed)")
    }
}
