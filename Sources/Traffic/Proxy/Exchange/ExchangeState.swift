import HTTP
import Upstream

/// The decisions of one request and its response: above all, whether the request is sent again, and how the
/// caller learns of a failure. Each event returns what is to be done. It holds no bytes and no connection.
struct ExchangeState {
    /// What it is safe to do with the request a second time.
    struct Safety {
        /// It is harmless and has no body, so it may be repeated even if the origin has seen it.
        let isReplayable: Bool
        /// It is harmless or has an idempotency key, so it may be repeated after the origin has answered.
        let isIdempotent: Bool
    }

    enum Phase: Equatable {
        /// The request is going through its steps, or waiting for a connection.
        case preparing
        /// A step needs the whole body, which is being read from the caller.
        case gatheringBody(limit: Int)
        /// The request is on its way, and no final response has begun.
        case awaitingResponse
        case streamingResponse
        /// The origin has answered in full before the request has all come.
        case awaitingRequestEnd
        case over
    }

    enum BodyAction: Equatable {
        /// Send it to the origin, and keep a copy in case the request has to be sent again.
        case sendAndKeep
        /// Send it to the origin, and drop any copy of what came before.
        case send
        /// Keep it for the step that asked for the body.
        case keep
        case refuse(limit: Int)
        case ignore
    }

    enum EndAction: Equatable {
        /// Tell the origin that the request has ended.
        case send
        case sendAndFinish
        /// Run the steps again, now with the body.
        case prepare
        case ignore
    }

    enum FailureAction: Equatable {
        /// Run the steps again, and send the request on a connection from the pool, or on a new one.
        case retry(onNewConnection: Bool)
        /// Give up. An HTTP/2 caller's stream is reset with this code, if its response has begun.
        case fail(HTTP2Code)
    }

    /// How the caller learns that its exchange has failed.
    enum Ending: Equatable {
        /// With an answer of the gateway's own.
        case answer
        case cut
        /// It has its whole response, and the rest of its request is not read.
        case stopReading
    }

    /// The most of a body that is kept. It is more than an origin's first window and the gateway's own
    /// buffers can have let out.
    static let keptBodyLimit = 512 << 10
    /// An origin that retires its connections early can turn one request away many times.
    static let attemptLimit = 32
    /// HTTP/2's flow control does not cover heads, so a slow caller could not hold interim responses back.
    static let interimLimit = (count: 32, bytes: 64 << 10)
    /// An interim response under this size may be the 100 Continue that the caller waits for.
    static let smallInterimSize = 1024

    /// Whether the body that has been sent so far can be sent again.
    private enum BodyCopy {
        case whole
        /// This attempt can end in no retry, so the first part that is sent is not kept.
        case notNeeded
        case lost
    }

    /// Whether the request may be sent again at a watcher's wish, as after a 401.
    private enum Resend { case notOffered, offered, used }

    private(set) var phase = Phase.preparing
    private(set) var isRequestWhole: Bool
    private let safety: Safety
    private var attempts = 0
    private var bodyBytes = 0
    private var bodyCopy = BodyCopy.whole
    private var resend = Resend.notOffered
    private var hasMetStaleConnection = false
    private var interims = (count: 0, bytes: 0)

    init(hasBody: Bool, safety: Safety) {
        isRequestWhole = !hasBody
        self.safety = safety
    }

    /// Whether there is anywhere for the request's body to go.
    var takesBody: Bool { !isRequestWhole && phase != .preparing && phase != .over }
    /// Whether the current attempt was made at a watcher's wish.
    var isResend: Bool { resend == .used }

    // MARK: The request

    /// A step has asked for the body. Returns false if the exchange has ended in the meantime.
    mutating func gatherBody(upTo limit: Int) -> Bool {
        guard phase == .preparing else { return false }
        phase = .gatheringBody(limit: limit)
        return true
    }

    /// A connection is ready. Returns false if the exchange has ended in the meantime.
    /// `mayBeTurnedAway` is for HTTP/2, in which an origin can promise that it has not acted on a request.
    mutating func send(mayBeTurnedAway: Bool, mayAskToResend: Bool) -> Bool {
        guard phase == .preparing else { return false }
        phase = .awaitingResponse
        attempts += 1
        if resend != .used { resend = mayAskToResend && safety.isIdempotent ? .offered : .notOffered }
        bodyCopy = mayBeTurnedAway || resend == .offered ? .whole : .notNeeded
        return true
    }

    mutating func requestBodyCame(count: Int) -> BodyAction {
        guard takesBody else { return .ignore }
        bodyBytes += count
        if case .gatheringBody(let limit) = phase {
            return bodyBytes <= limit ? .keep : .refuse(limit: limit)
        }
        if phase == .awaitingResponse, bodyCopy == .whole, bodyBytes <= Self.keptBodyLimit {
            return .sendAndKeep
        }
        bodyCopy = .lost
        return .send
    }

    mutating func requestEnded() -> EndAction {
        guard !isRequestWhole else { return .ignore }
        isRequestWhole = true
        switch phase {
        case .preparing, .over:
            return .ignore
        case .gatheringBody:
            phase = .preparing
            return .prepare
        case .awaitingResponse, .streamingResponse:
            return .send
        case .awaitingRequestEnd:
            phase = .over
            return .sendAndFinish
        }
    }

    // MARK: The response

    /// Returns whether an interim response of that size is passed on.
    mutating func interimCame(size: Int) -> Bool {
        let hasRoom = size < Self.smallInterimSize || interims.bytes + size <= Self.interimLimit.bytes
        guard hasRoom, interims.count < Self.interimLimit.count else { return false }
        interims.count += 1
        interims.bytes += size
        return true
    }

    /// A watcher would have the request sent again in place of this answer. Returns whether that is done.
    mutating func resendWanted() -> Bool {
        guard phase == .awaitingResponse, resend == .offered, bodyCopy != .lost else { return false }
        resend = .used
        phase = .preparing
        return true
    }

    mutating func responseBegan() {
        if phase == .awaitingResponse { phase = .streamingResponse }
    }

    /// Returns whether that finishes the exchange.
    mutating func responseEnded() -> Bool {
        guard phase == .streamingResponse else { return false }
        phase = isRequestWhole ? .over : .awaitingRequestEnd
        return isRequestWhole
    }

    // MARK: Failures

    mutating func originFailed(fate: RequestFate) -> FailureAction {
        let mayRetry = phase == .awaitingResponse
        switch fate {
        case .unprocessed where mayRetry && bodyCopy != .lost && attempts < Self.attemptLimit:
            phase = .preparing
            return .retry(onNewConnection: hasMetStaleConnection)
        // The origin may have acted on the request before it closed, so only a harmless one is sent again.
        case .metStaleConnection where mayRetry && safety.isReplayable && !hasMetStaleConnection:
            hasMetStaleConnection = true
            phase = .preparing
            return .retry(onNewConnection: true)
        // A refused stream promises that nothing was done, which the gateway cannot promise in its turn.
        case .reset(let code) where code != .noError && code != .refusedStream:
            return .fail(code)
        default:
            return .fail(.internalError)
        }
    }

    /// Ends the exchange, for a failure or because the caller has gone. Nil if it had ended already.
    mutating func end() -> Ending? {
        defer { phase = .over }
        switch phase {
        case .preparing, .gatheringBody, .awaitingResponse: return .answer
        case .streamingResponse: return .cut
        case .awaitingRequestEnd: return .stopReading
        case .over: return nil
        }
    }
}
