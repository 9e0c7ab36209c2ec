import EventLoop
import HTTP
import Policy
import Support
import TLS

/// An HTTP/1.1 connection to an origin that has passed. It carries one exchange at a time.
final class HTTP1Origin: OriginStream, ChannelDelegate {
    private enum State {
        case new
        case idle(since: Moment)
        /// `mayBeStale` holds while it had been idle before, and not a byte of the response has come.
        case carrying(mayBeStale: Bool)
        case closed
    }

    /// Which part of a response comes next.
    private enum Reading {
        case nothing
        case head(SectionScanner)
        case body(BodyDecoder, endsAtClose: Bool)
    }

    let link: OriginLink

    private let channel: Channel
    private let pool: RoutePool
    private var state = State.new
    private var receiver: (any ResponseReceiver)?
    private var reading = Reading.nothing
    private var method = RequestHead.Method.other
    private var asksForWebSocket = false
    /// How the request's body is framed. Nil once the request is whole.
    private var requestFraming: Framing?
    private var keepsAlive = true
    private var hasAnswered = false
    /// How long the origin has said that it keeps an idle connection.
    private var announcedTimeout: Duration?

    init(_ link: OriginLink) {
        self.link = link
        channel = link.channel
        pool = link.plan.pool
        channel.delegate = self
    }

    var isOpen: Bool { !isClosed }

    private var limits: Limits { link.limits }
    private var idleSince: Moment? { if case .idle(let since) = state { since } else { nil } }
    private var isClosed: Bool { if case .closed = state { true } else { false } }

    // MARK: The request

    func send(_ head: RequestHead, edits: RequestEdits, to receiver: any ResponseReceiver) {
        state = .carrying(mayBeStale: idleSince != nil)
        pool.state.exchangeBegan()
        self.receiver = receiver
        method = head.method
        asksForWebSocket = head.opensWebSocket
        // The origin may switch at any moment, and would then take a plain close for the stream's end.
        if asksForWebSocket { channel.resetUnlessFinished() }
        requestFraming = edits.statedLength.map(Framing.length) ?? head.outgoingFraming
        reading = .head(SectionScanner(.repairing))
        channel.deadline = channel.loop.now + limits.responseTimeout
        head.write(to: &channel.output, edits: edits)
        channel.flushSoon()
    }

    func send(body: Bytes) {
        guard let requestFraming else { return }
        channel.write(body, framed: requestFraming)
    }

    func sendEnd(trailers: Fields?) {
        requestFraming?.writeEnd(trailers: trailers, to: &channel.output)
        requestFraming = nil
        channel.flushSoon()
        if case .nothing = reading { becomeIdle() }
    }

    func setReading(_ isReading: Bool) { if isReading { channel.resume() } else { channel.pause() } }

    // MARK: Between exchanges

    func release() {
        if let idleSince { pool.addIdle(self, since: idleSince) } else { becomeIdle() }
    }

    /// Call again when the limits have changed.
    func setIdleDeadline() {
        guard let idleSince else { return }
        let timeout = limits.poolIdleTimeout
        channel.deadline = idleSince + min(timeout, announcedTimeout.map { $0 * 0.75 } ?? timeout)
    }

    func close() {
        leavePool()
        channel.close()
    }

    /// Closes once everything has been sent.
    func retire() {
        leavePool()
        channel.finish(timeout: limits.responseTimeout)
    }

    private func becomeIdle() {
        guard !isClosed else { return }
        link.keepTicket()
        guard keepsAlive, channel.isWritable, !link.isWithdrawn else { return retire() }
        endExchange()
        state = .idle(since: channel.loop.now)
        setIdleDeadline()
        channel.resume()
        pool.addIdle(self, since: channel.loop.now)
    }

    private func leavePool() {
        if idleSince != nil { pool.state.removeIdle(self) }
        endExchange()
        state = .closed
    }

    private func endExchange() {
        if case .carrying = state { pool.state.exchangeEnded() }
        receiver = nil
        reading = .nothing
        requestFraming = nil
    }

    // MARK: The response

    func received(_ bytes: Bytes) -> Int {
        if case .carrying = state { state = .carrying(mayBeStale: false) }
        var rest = bytes
        do {
            while try read(&rest) {}
        } catch {
            fail(link.badResponse(error.reasonAndAdvice), fate: .unknown)
        }
        return bytes.count - rest.count
    }

    /// Returns whether there may be more to read.
    private func read(_ rest: inout Bytes) throws(MessageError) -> Bool {
        switch reading {
        case .nothing:
            // Bytes that answer no request would be taken for the next caller's response.
            guard rest.isEmpty else { throw MessageError("it went on after the response's end") }
            return false
        case .head(var scanner):
            guard let length = try scanner.length(in: rest, limit: limits.headerBytes) else {
                reading = .head(scanner)
                return false
            }
            let section = rest.first(length)
            rest = rest.after(length)
            guard !section.allSatisfy({ "\r\n".utf8.contains($0) }) else {
                // An empty line before the status line is usually left over from the response before. An origin
                // that miscounts may leave more, so the connection serves no further request.
                keepsAlive = false
                reading = .head(scanner)
                return true
            }
            let head = try ResponseHead(section, answering: method, limits: MessageLimits(limits))
            if head.status == 101 { try switchProtocols(head) } else { begin(head) }
        case .body(var decoder, let endsAtClose):
            let part = try decoder.next(from: &rest)
            reading = .body(decoder, endsAtClose: endsAtClose)
            switch part {
            case .needsMore:
                return false
            case .data(let data):
                receiver?.receive(body: data)
            case .end(let trailers):
                // The response is whole, whatever follows it; only the connection is spoiled.
                if !rest.isEmpty { keepsAlive = false }
                rest = .empty
                endResponse(trailers: trailers)
                return false
            }
        }
        return !isClosed
    }

    private func switchProtocols(_ head: ResponseHead) throws(MessageError) {
        guard asksForWebSocket, head.opensWebSocket else {
            throw MessageError("it switched protocols unasked")
        }
        let receiver = receiver
        leavePool()
        channel.delegate = nil
        channel.deadline = .never
        receiver?.receive(switching: head, on: link)
    }

    private func begin(_ head: ResponseHead) {
        hasAnswered = true
        link.noteAnswer()
        if head.isInterim {
            reading = .head(SectionScanner(.repairing))
        } else {
            let decoder = BodyDecoder(after: head, limits: MessageLimits(limits))
            reading = .body(decoder, endsAtClose: head.endsAtClose)
            // An origin that answers early may still be reading this request when another caller's comes.
            keepsAlive = keepsAlive && head.keepsAlive && requestFraming == nil
            announcedTimeout = head.keepAliveTimeout ?? announcedTimeout
            channel.deadline = channel.loop.now + limits.streamTimeout
        }
        receiver?.receive(head)
    }

    private func endResponse(trailers: Fields?) {
        let receiver = receiver
        reading = .nothing
        // An origin may answer before it has read the whole request, and still want the rest.
        if requestFraming == nil { becomeIdle() }
        receiver?.receiveEnd(trailers: trailers)
    }

    // MARK: The channel's other calls

    func inputEnded(_ end: ChannelEnd) {
        if case .body(_, endsAtClose: true) = reading { endBody(at: end) }
        if let idleSince {
            pool.state.originClosedIdle(after: channel.loop.now.milliseconds(since: idleSince))
        }
        guard case .carrying(let mayBeStale) = state else { return close() }
        // An origin that sends an alert has an objection, and has not merely timed the connection out.
        let isAlert = if case .tls = end { true } else { false }
        let refusal = link.refusal(forEnd: end)
        // A connection that has served before may only have been idle for too long.
        if !hasAnswered, !isAlert { link.noteUnanswered(refusal) }
        fail(refusal, fate: mayBeStale && !isAlert ? .metStaleConnection : .unknown)
    }

    /// For a body that has no length and no chunks, and so ends with its connection.
    private func endBody(at end: ChannelEnd) {
        switch end {
        case .truncated where link.admission.rule[RuleKeys.closeNotify]:
            let detail =
                "\(link.endpoint) ended a body of no stated length without a TLS close_notify, so it may have been cut; if it always does, set `transport.close_notify: false` for this host, which lowers security"
            fail(.fault(.connectionTerminated, detail: detail), fate: .unknown)
        case .finished, .truncated:
            endResponse(trailers: nil)
        case .broken, .tls, .timedOut:
            break
        }
    }

    /// An origin that stops reading may have answered, so reading goes on until that ends too.
    func outputFailed() { keepsAlive = false }

    func writabilityChanged(_ isWritable: Bool) { receiver?.originWritabilityChanged(isWritable) }

    func deadlinePassed() {
        guard case .carrying = state else { return retire() }
        let timeout = if case .head = reading { limits.responseTimeout } else { limits.streamTimeout }
        channel.deadline = channel.lastProgress + timeout
        guard channel.deadline <= channel.loop.now else { return }
        let refusal = link.timeoutRefusal(after: timeout)
        // An unfinished request may be waiting for its caller, unless the origin has stopped taking it.
        if case .head = reading, requestFraming == nil || !channel.isWritable {
            link.noteStall(of: timeout, refusal)
        }
        fail(refusal, fate: .unknown)
    }

    func certificateRequested() { link.presentIdentity() }

    private func fail(_ refusal: Refusal, fate: RequestFate) {
        let receiver = receiver
        close()
        receiver?.originFailed(refusal, fate: fate)
    }
}
