import EventLoop
import HTTP
import Support
import TLS
import Upstream

/// A caller's HTTP/2 connection, inside a tunnel.
final class HTTP2Caller: ConnectionHandler, ChannelDelegate, HTTP2SessionDelegate {
    /// Streams that a caller may cancel, each of which costs an origin more than it costs the caller.
    private static let cancellations = (rate: 100, burst: 500)

    let session: CallerSession
    private let channel: Channel
    private let http2: HTTP2Session
    private let pump: HTTP2Pump
    private var cancelled = TokenBucket()
    private var exchangeCount = 0
    private var hasServed = false
    private var hasAnnouncedShutdown = false
    private var isGoingAway = false
    private var isFlooding = false

    /// Serves the channel until it closes.
    @discardableResult
    init?(_ channel: Channel, in session: CallerSession) {
        let limits = session.worker.limits
        guard let http2 = HTTP2Session(limits: MessageLimits(limits), acceptingStreams: limits.streams) else {
            channel.close()
            return nil
        }
        (self.channel, self.session, self.http2) = (channel, session, http2)
        pump = HTTP2Pump(from: http2, to: channel)
        pump.onFinished = { [self] in finish() }
        (http2.delegate, channel.delegate) = (self, self)
        channel.deadline = channel.loop.now + limits.idleTimeout
        session.occupant = self
        pump.schedule()
    }

    // MARK: The streams' calls

    /// Returns whether the request is to be served.
    func exchangeBegins() -> Bool {
        guard !isFlooding else { return false }
        (exchangeCount, hasServed, channel.deadline) = (exchangeCount + 1, true, .never)
        if session.standingRefusal != nil { goAway() }
        if session.worker.isDraining { announceShutdown() }
        return true
    }

    func exchangeEnded(wasCancelled: Bool) {
        let now = channel.loop.now
        exchangeCount -= 1
        if exchangeCount == 0, pump.onFinished != nil {
            channel.deadline = now + session.worker.limits.idleTimeout
        }
        let (rate, burst) = Self.cancellations
        guard wasCancelled, pump.onFinished != nil, !isFlooding,
            !cancelled.take(rate: rate, burst: burst, atMilliseconds: now.milliseconds)
        else { return }
        isFlooding = true
        http2.terminate(.enhanceYourCalm)
        let detail = "a caller cancelled more than \(rate) HTTP/2 streams a second, and was disconnected"
        session.record(
            .fault(.tooManyRequests, detail: detail), going: session.lastTarget?.destination.endpoint)
    }

    // MARK: Endings

    private func goAway() { if !exchange(&isGoingAway, with: true) { http2.goAway() } }

    /// A GOAWAY at once would refuse the requests that are on their way, which not every client sends again.
    private func announceShutdown() {
        guard !isGoingAway, !exchange(&hasAnnouncedShutdown, with: true) else { return }
        http2.announceShutdown()
        channel.loop.after(.seconds(1)) { [self] in goAway() }
    }

    private func finish() {
        guard pump.onFinished.take() != nil || channel.delegate != nil else { return }
        http2.closeAllStreams()
        channel.finish(timeout: session.worker.limits.idleTimeout)
    }

    /// A connection that has yet to make its first request is let make it.
    func closeIfIdle() {
        if hasServed {
            announceShutdown()
        } else {
            channel.deadline = min(channel.deadline, channel.loop.now + session.worker.idleGrace)
        }
    }

    func rulesChanged() { for case let stream as HTTP2CallerStream in http2.handlers { stream.review() } }

    func chainWithdrawn() {
        for case let stream as HTTP2CallerStream in http2.handlers { stream.stopIfRevoked() }
    }

    // MARK: The session's calls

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
        let timeout = channel.lastProgress + session.worker.limits.idleTimeout
        if hasServed, http2.streamCount > 0, channel.loop.now < timeout {
            channel.deadline = timeout
            return
        }
        if isGoingAway { return finish() }
        goAway()
    }

    func certificateRequested() { finish() }
}
