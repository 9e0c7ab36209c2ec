import EventLoop
import HTTP
import Support
import TLS

/// An HTTP/2 connection to an origin that has passed, shared by the exchanges of one route.
final class HTTP2Origin: ChannelDelegate, HTTP2SessionDelegate {
    /// Whatever the origin allows, so that one lost connection does not take everything with it.
    private static let streamLimit = 256

    let link: OriginLink
    let session: HTTP2Session
    /// Why the connection ended, once it has.
    private(set) var loss: (refusal: Refusal, couldBeIdleness: Bool)?
    private(set) var hasServed = false

    private let channel: Channel
    private let pump: HTTP2Pump
    private var hasHeard = false
    private var isRetired = false
    private var lastUse: Moment

    init?(_ link: OriginLink) {
        guard let session = HTTP2Session(limits: MessageLimits(link.limits), acceptingStreams: nil) else {
            return nil
        }
        (self.link, self.session, channel, lastUse) = (link, session, link.channel, link.channel.loop.now)
        pump = HTTP2Pump(from: session, to: channel)
        pump.onFinished = { [self] in end(link.refusal(forEnd: .finished)) }
        (session.delegate, channel.delegate, channel.deadline) = (self, self, lastUse)
        link.plan.pool.add(self)
        pump.schedule()
    }

    var hasRoom: Bool {
        session.streamCount
            < min(session.streamLimit, hasHeard ? Self.streamLimit : link.plan.pool.lastStreamLimit)
    }

    /// An idle connection with something to read may be about to close.
    var isCalm: Bool { session.streamCount > 0 || channel.isQuiet }

    /// Takes no more requests, and closes after the last.
    func retire() {
        guard !exchange(&isRetired, with: true) else { return }
        link.plan.pool.remove(self)
        if session.streamCount == 0 { session.terminate(.noError) }
    }

    private func end(_ refusal: Refusal, couldBeIdleness: Bool = false) {
        guard loss == nil else { return }
        (loss, pump.onFinished) = ((refusal, couldBeIdleness), nil)
        if !exchange(&isRetired, with: true) { link.plan.pool.remove(self) }
        session.closeAllStreams()
        channel.finish(patience: link.limits.handshakeTimeout)
    }

    // MARK: The session's calls

    /// Pushes are turned off.
    func opened(_ stream: HTTP2Stream) { stream.reset(.refusedStream) }

    func closed(_ stream: HTTP2Stream, code: HTTP2Code) {
        (hasServed, lastUse) = (true, channel.loop.now)
        if isRetired, session.streamCount == 0 { session.terminate(.noError) }
    }

    func sessionHasWork() { pump.schedule() }

    // MARK: The channel's calls

    func received(_ bytes: Bytes) -> Int {
        link.keepTicket()
        if !session.receive(bytes) { end(link.badResponse("it broke the rules of HTTP/2")) }
        if !exchange(&hasHeard, with: true) { link.plan.pool.lastStreamLimit = max(session.streamLimit, 1) }
        return bytes.count
    }

    func inputEnded(_ end: ChannelEnd) {
        let isAlert = if case .tls = end { true } else { false }
        self.end(link.refusal(forEnd: end), couldBeIdleness: !isAlert)
    }

    /// What the origin has already sent is still read.
    func outputFailed() { retire() }

    func writabilityChanged(_ isWritable: Bool) { if isWritable { pump.schedule() } }

    /// On every tick, since each stream has a deadline of its own.
    func deadlinePassed() {
        let now = channel.loop.now
        for case let stream as HTTP2OriginStream in session.handlers { stream.checkProgress(at: now) }
        guard session.streamCount == 0, lastUse + link.limits.poolIdleTimeout <= now else { return }
        if isRetired { end(link.refusal(forEnd: .timedOut)) } else { retire() }
    }

    func certificateRequested() { link.presentIdentity() }
}
