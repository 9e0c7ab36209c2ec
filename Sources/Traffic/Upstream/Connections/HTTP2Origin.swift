import EventLoop
import HTTP
import Support
import TLS

/// An HTTP/2 connection to an origin that has passed, shared by the exchanges of one route.
final class HTTP2Origin: ChannelDelegate, HTTP2SessionDelegate {
    /// The most streams, whatever the origin allows, so that one lost connection does not take everything with it.
    private static let streamLimit = 256
    /// Assumed of an origin that names no limit. Beyond it nginx ends the whole connection.
    static let usualHeaderListLimit = 8 << 10

    let link: OriginLink
    let session: HTTP2Session
    /// The limits that the session was made with, and has announced.
    let messageLimits: MessageLimits
    /// Why the connection ended, once it has.
    private(set) var loss: (refusal: Refusal, couldBeIdleness: Bool)?
    /// Whether a stream has ended on it. From then on, the origin may close it for being idle.
    private(set) var hasServed = false
    var liveness = Liveness()

    private let channel: Channel
    private let pump: HTTP2Pump
    /// Whether the origin's first bytes have come, which begin with its SETTINGS.
    private var hasSettings = false
    private var isRetired = false
    /// It carries a request for which the origin may end the connection, and so takes no other.
    private var isExclusive = false
    private var lastUse: Moment
    /// The kernel's count of bytes that the origin has acknowledged, and when it was last seen to grow.
    private var acknowledged: (bytes: UInt64, at: Moment)

    init?(_ link: OriginLink) {
        messageLimits = MessageLimits(link.limits)
        guard let session = HTTP2Session(limits: messageLimits, acceptingStreams: nil) else { return nil }
        self.link = link
        self.session = session
        channel = link.channel
        lastUse = channel.loop.now
        acknowledged = (0, lastUse)
        pump = HTTP2Pump(from: session, to: channel)
        pump.onFinished = { [self] in end(refusal(forEnd: .finished)) }
        session.delegate = self
        channel.delegate = self
        // Always in the past, so that `deadlinePassed` comes on every tick.
        channel.deadline = lastUse
        link.plan.pool.add(self)
        pump.schedule()
    }

    var headerListLimit: Int {
        hasSettings ? session.headerListLimit ?? Self.usualHeaderListLimit : link.plan.pool.headerListLimit
    }

    var isIdle: Bool { session.streamCount == 0 }

    func hasRoom(for needs: RequestNeeds) -> Bool {
        let limit = min(
            session.streamLimit, hasSettings ? Self.streamLimit : link.plan.pool.state.streamLimit)
        guard session.streamCount < limit else { return false }
        // An idle connection with something to read may be about to close.
        guard session.streamCount > 0 else { return needs.isReplayable || channel.isQuiet }
        return !isExclusive && needs.headerListSize <= headerListLimit
    }

    /// Call before the request is given its stream.
    func admit(_ needs: RequestNeeds) { isExclusive = needs.headerListSize > headerListLimit }

    /// Takes no more requests, and closes after the last.
    func retire() {
        guard !isRetired else { return }
        isRetired = true
        link.plan.pool.remove(self)
        if session.streamCount == 0 { session.terminate(.noError) }
    }

    private func end(_ refusal: Refusal, couldBeIdleness: Bool = false) {
        guard loss == nil else { return }
        loss = (refusal, couldBeIdleness)
        pump.onFinished = nil
        isRetired = true
        link.plan.pool.remove(self)
        session.closeAllStreams()
        channel.finish(timeout: link.limits.handshakeTimeout)
    }

    /// Names the side that ended the connection for an error, if either did.
    private func refusal(forEnd end: ChannelEnd) -> Refusal {
        if let code = session.ownError {
            let cause =
                code == .compressionError
                ? "a field is over 64 KiB or cannot be decoded" : "it broke the rules of HTTP/2"
            return link.badResponse("\(cause), so the gateway ended the connection (\(code))")
        }
        guard let code = session.peerError else { return link.refusal(forEnd: end) }
        if case .tls = end { return link.refusal(forEnd: end) }
        return .fault(
            .connectionTerminated, detail: "\(link.endpoint) ended the connection with GOAWAY (\(code))")
    }

    // MARK: A silent origin

    private func checkLiveness(at now: Moment) {
        // On a slow link a PING waits behind an upload, whose progress only the kernel sees.
        if liveness.isUnresponsive, case let bytes = channel.socket.delivery.acknowledgedBytes,
            bytes != acknowledged.bytes
        {
            acknowledged = (bytes, acknowledged.bytes == 0 ? acknowledged.at : now)
        }
        let lastProgress = max(channel.lastProgress, acknowledged.at)
        let action = liveness.tick(
            at: now, lastProgress: lastProgress, hasStreams: !isIdle, pingTimeout: link.limits.pingTimeout)
        switch action {
        case nil:
            break
        case .ping:
            session.ping()
        case .retire(let isPingUnanswered):
            let detail = "\(link.endpoint) does not answer a PING, so new requests get another connection"
            if isPingUnanswered {
                let refusal = Refusal.fault(.connectionTimeout, detail: detail)
                refusal.log(going: link.endpoint)
                link.noteStall(of: Liveness.retireDelay, refusal)
            }
            retire()
        case .abort:
            let detail = "\(link.endpoint) did not answer a PING within \(link.limits.pingTimeout.withUnit)"
            let advice = SettingAdvice.longer(["ping_timeout"], than: link.limits.pingTimeout)
            end(
                .fault(.responseTimeout, detail: "\(detail); \(advice)"),
                couldBeIdleness: true)
            // So that the kernel does not deliver a request after its caller has been told that it failed.
            channel.reset()
        }
    }

    // MARK: Under `max_connections`

    /// A connection that is never idle would keep other workers waiting for ever. One with a long stream is
    /// left alone, since it would not close in time and would serve nobody meanwhile.
    private func makeWayIfWanted(under quota: Quota, at now: Moment) {
        guard !isRetired, quota.gate.next != nil else { return }
        let hasLongStream = session.handlers.contains { handler in
            (handler as? HTTP2OriginStream).map { $0.began + quota.maxWait <= now } ?? false
        }
        if !hasLongStream, quota.gate.wantsDrain(of: link.plan.pool, at: now) { retire() }
    }

    // MARK: The session's calls

    /// Pushes are turned off.
    func opened(_ stream: HTTP2Stream) { stream.reset(.refusedStream) }

    func closed(_ stream: HTTP2Stream, code: HTTP2Code) {
        hasServed = true
        lastUse = channel.loop.now
        if isRetired, session.streamCount == 0 { session.terminate(.noError) }
        guard !isRetired, let gate = link.permit?.quota.gate else { return }
        if isIdle { link.plan.pool.offerIdle(to: gate) } else { gate.wake(1, waitingFor: link.plan.pool) }
    }

    func pingAnswered() { liveness.receivedAnswer() }
    func sessionHasWork() { pump.schedule() }

    // MARK: The channel's calls

    func received(_ bytes: Bytes) -> Int {
        link.keepTicket()
        if !session.receive(bytes) {
            end(link.badResponse(session.oversizedHead?.reasonAndAdvice ?? "it broke the rules of HTTP/2"))
        }
        if session.peerError == .http11Required { link.plan.pool.requireHTTP1() }
        if !hasSettings {
            hasSettings = true
            link.plan.pool.state.streamLimit = min(max(session.streamLimit, 1), Self.streamLimit)
            link.plan.pool.headerListLimit = headerListLimit
        }
        return bytes.count
    }

    func inputEnded(_ end: ChannelEnd) {
        let isAlert = if case .tls = end { true } else { false }
        let refusal = refusal(forEnd: end)
        if !isAlert, !isIdle, !hasServed { link.noteUnanswered(refusal) }
        self.end(refusal, couldBeIdleness: !isAlert)
    }

    /// What the origin has already sent is still read.
    func outputFailed() { retire() }

    func writabilityChanged(_ isWritable: Bool) { if isWritable { pump.schedule() } }

    /// On every tick, since each stream has a deadline of its own.
    func deadlinePassed() {
        let now = channel.loop.now
        for case let stream as HTTP2OriginStream in session.handlers { stream.checkProgress(at: now) }
        checkLiveness(at: now)
        if let quota = link.permit?.quota { makeWayIfWanted(under: quota, at: now) }
        guard session.streamCount == 0, lastUse + link.limits.poolIdleTimeout <= now else { return }
        if isRetired { end(link.refusal(forEnd: .timedOut)) } else { retire() }
    }

    func certificateRequested() { link.presentIdentity() }
}
