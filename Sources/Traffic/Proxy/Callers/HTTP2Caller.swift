import EventLoop
import HTTP
import Support
import TLS
import Upstream

/// A caller's HTTP/2 connection, inside a tunnel.
final class HTTP2Caller: ConnectionHandler, ChannelDelegate, HTTP2SessionDelegate {
    /// Each stage follows those before it, though some may be skipped.
    private enum Stage: Comparable {
        case awaitingFirstRequest
        case serving
        /// The caller has been asked to open no more streams, and those on their way are still taken.
        case shutdownAnnounced
        /// The last GOAWAY has been sent, and the open streams are finishing.
        case goingAway
        /// The caller has cancelled too many streams, and is being disconnected.
        case terminating
        case closed
    }

    /// How many streams a caller may cancel, since each costs an origin more than it costs the caller.
    private static let cancellations = (rate: 100, burst: 500)
    /// The time between the announcement of a shutdown and the last GOAWAY.
    private static let shutdownNotice = Duration.seconds(1)

    let session: CallerSession
    private let channel: Channel
    private let http2: HTTP2Session
    private let pump: HTTP2Pump
    private var stage = Stage.awaitingFirstRequest
    private var cancelled = TokenBucket()
    private var exchangeCount = 0

    /// Has the session serve HTTP/2 on the channel.
    static func serve(_ channel: Channel, in session: CallerSession) {
        let limits = session.worker.limits
        guard let http2 = HTTP2Session(limits: MessageLimits(limits), acceptingStreams: limits.streams) else {
            return channel.close()
        }
        let handler = HTTP2Caller(channel, speaking: http2, in: session)
        handler.pump.onFinished = handler.finish
        http2.delegate = handler
        channel.delegate = handler
        channel.deadline = channel.loop.now + limits.idleTimeout
        session.hand(to: handler)
        handler.pump.schedule()
    }

    private init(_ channel: Channel, speaking http2: HTTP2Session, in session: CallerSession) {
        self.channel = channel
        self.session = session
        self.http2 = http2
        pump = HTTP2Pump(from: http2, to: channel)
    }

    private var exchanges: [Exchange] { http2.handlers.compactMap { ($0 as? HTTP2CallerStream)?.exchange } }

    // MARK: The streams' calls

    /// Returns whether the request is to be served.
    func exchangeBegins() -> Bool {
        guard stage < .terminating else { return false }
        stage = max(stage, .serving)
        exchangeCount += 1
        channel.deadline = .never
        if session.standingRefusal != nil { goAway() }
        if session.worker.isDraining { announceShutdown() }
        return true
    }

    func exchangeEnded(wasCancelled: Bool) {
        exchangeCount -= 1
        guard stage != .closed else { return }
        if exchangeCount == 0 { channel.deadline = channel.loop.now + session.worker.limits.idleTimeout }
        if wasCancelled, stage < .terminating { countCancellation() }
    }

    private func countCancellation() {
        let (rate, burst) = Self.cancellations
        if cancelled.take(rate: rate, burst: burst, atMilliseconds: channel.loop.now.milliseconds) { return }
        stage = .terminating
        http2.terminate(.enhanceYourCalm)
        let detail = "a caller cancelled more than \(rate) HTTP/2 streams a second, and was disconnected"
        session.report(
            .fault(.tooManyRequests, detail: detail), going: session.lastTarget?.destination.endpoint)
    }

    // MARK: Endings

    /// A GOAWAY at once would refuse the requests that are on their way, which not every client sends again.
    private func announceShutdown() {
        guard stage < .shutdownAnnounced else { return }
        stage = .shutdownAnnounced
        http2.announceShutdown()
        channel.loop.after(Self.shutdownNotice) { [self] in goAway() }
    }

    private func goAway() {
        guard stage < .goingAway else { return }
        stage = .goingAway
        http2.goAway()
    }

    private func finish() {
        guard stage != .closed else { return }
        stage = .closed
        pump.onFinished = nil
        http2.closeAllStreams()
        channel.finish(timeout: session.worker.limits.idleTimeout)
    }

    // MARK: The worker's calls

    /// A connection that has yet to make its first request is given a moment to make it.
    func closeIfIdle() {
        guard stage == .awaitingFirstRequest else { return announceShutdown() }
        channel.deadline = min(channel.deadline, channel.loop.now + session.worker.idleGrace)
    }

    func rulesChanged() { for exchange in exchanges { exchange.rulesChanged() } }
    func chainWithdrawn() { for exchange in exchanges { exchange.chainWithdrawn() } }

    // MARK: The HTTP/2 session's calls

    func opened(_ stream: HTTP2Stream) { stream.handler = HTTP2CallerStream(stream, on: self) }
    func closed(_ stream: HTTP2Stream, code: HTTP2Code) {}
    func pingAnswered() {}
    func sessionHasWork() { pump.schedule() }

    // MARK: The channel's calls

    func received(_ bytes: Bytes) -> Int {
        if !http2.receive(bytes) { finish() }
        return bytes.count
    }

    func inputEnded(_ end: ChannelEnd) { finish() }
    func outputFailed() { finish() }
    func writabilityChanged(_ isWritable: Bool) { if isWritable { pump.schedule() } }

    /// No exchange is under way, but the end of a response may still be waiting for room.
    func deadlinePassed() {
        let stalledAt = channel.lastProgress + session.worker.limits.idleTimeout
        if stage != .awaitingFirstRequest, http2.streamCount > 0, channel.loop.now < stalledAt {
            channel.deadline = stalledAt
        } else if stage < .goingAway {
            goAway()
        } else {
            finish()
        }
    }

    /// Only the first handshake may ask for a certificate, and that runs before the channel has a delegate.
    func certificateRequested() { finish() }
}
