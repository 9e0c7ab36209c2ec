import EventLoop
import HTTP
import Policy
import Support
import TLS

/// An HTTP/1.1 connection to an origin that has passed. It carries one exchange at a time.
final class HTTP1Origin: OriginStream, ChannelDelegate {
    private enum Reading {
        case nothing
        case head(SectionScanner)
        case body(BodyDecoder, endsAtClose: Bool)
    }

    let link: OriginLink

    private let channel: Channel
    private let pool: RoutePool
    private var receiver: (any ResponseReceiver)?
    private var reading = Reading.nothing
    private var method = RequestHead.Method.other
    private var asksForWebSocket = false
    /// Nil once the request is whole.
    private var requestFraming: Framing?
    private var keepsAlive = true
    /// How long the origin has said that it keeps an idle connection.
    private var announcedTimeout: Duration?
    private var idleSince: Moment?
    private var mayBeStale = false
    private var isClosed = false

    init(_ link: OriginLink) {
        (self.link, channel, pool) = (link, link.channel, link.plan.pool)
        channel.delegate = self
    }

    private var limits: Limits { link.limits }
    private var messageLimits: MessageLimits { MessageLimits(limits) }
    var isQuiet: Bool { channel.isQuiet }
    var idleMilliseconds: Int64 { idleSince.map { channel.loop.now.milliseconds - $0.milliseconds } ?? 0 }

    // MARK: The request

    func send(_ head: RequestHead, edits: RequestEdits, to receiver: any ResponseReceiver) {
        self.receiver = receiver
        pool.busyCount += 1
        (method, requestFraming, reading) = (head.method, head.framing, .head(SectionScanner()))
        asksForWebSocket = head.opensWebSocket
        mayBeStale = idleSince.take() != nil
        channel.deadline = channel.loop.now + limits.responseTimeout
        head.write(to: &channel.output, edits: edits)
        channel.flushSoon()
    }

    func send(body: Bytes) {
        guard let requestFraming else { return }
        channel.write(body, framed: requestFraming)
    }

    func sendEnd(trailers: Fields?) {
        requestFraming.take()?.writeEnd(trailers: trailers, to: &channel.output)
        channel.flushSoon()
        if case .nothing = reading { becomeIdle() }
    }

    func setReading(_ isReading: Bool) { if isReading { channel.resume() } else { channel.pause() } }

    func release() { if idleSince == nil { becomeIdle() } else { pool.add(self) } }

    private func becomeIdle() {
        endExchange()
        guard !isClosed else { return }
        link.keepTicket()
        guard keepsAlive, channel.isWritable, !link.isWithdrawn else { return retire() }
        idleSince = channel.loop.now
        setIdleDeadline()
        channel.resume()
        pool.add(self)
    }

    /// Call again when the limits have changed.
    func setIdleDeadline() {
        guard let idleSince else { return }
        let timeout = limits.poolIdleTimeout
        channel.deadline = idleSince + min(timeout, announcedTimeout.map { $0 * 0.75 } ?? timeout)
    }

    func close() {
        forget()
        channel.close()
    }

    func retire() {
        forget()
        channel.finish(timeout: limits.responseTimeout)
    }

    private func forget() {
        guard !exchange(&isClosed, with: true) else { return }
        if idleSince != nil { pool.remove(self) }
        endExchange()
    }

    private func endExchange() {
        if receiver != nil { pool.busyCount -= 1 }
        (receiver, reading, requestFraming) = (nil, .nothing, nil)
    }

    // MARK: The response

    func received(_ bytes: Bytes) -> Int {
        var rest = bytes
        mayBeStale = false
        do {
            while try read(&rest) {}
        } catch {
            fail(link.badResponse(error.reason))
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
            let head = try ResponseHead(rest.first(length), answering: method, limits: messageLimits)
            rest = rest.after(length)
            if head.status == 101 { try switchProtocols(head) } else { begin(head) }
        case .body(var decoder, let endsAtClose):
            let part = try decoder.next(from: &rest)
            reading = .body(decoder, endsAtClose: endsAtClose)
            switch part {
            case .needsMore: return false
            case .data(let data): receiver?.receive(body: data)
            case .end(let trailers):
                // The response is whole, whatever follows it; only the connection is spoiled.
                if !rest.isEmpty { (keepsAlive, rest) = (false, .empty) }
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
        forget()
        (channel.delegate, channel.deadline) = (nil, .never)
        receiver?.receive(switching: head, on: link)
    }

    private func begin(_ head: ResponseHead) {
        if head.isInterim {
            reading = .head(SectionScanner())
        } else {
            reading = .body(BodyDecoder(head.framing, limits: messageLimits), endsAtClose: head.endsAtClose)
            keepsAlive = keepsAlive && head.keepsAlive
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

    func inputEnded(_ end: ChannelEnd) {
        if case .body(_, endsAtClose: true) = reading, case .finished = end { endResponse(trailers: nil) }
        if idleSince != nil { pool.originClosed(afterIdling: idleMilliseconds) }
        guard receiver != nil else { return close() }
        if case .tls = end { mayBeStale = false }
        fail(link.refusal(forEnd: end))
    }

    /// An origin that stops reading may have answered, so reading goes on until that ends too.
    func outputFailed() { keepsAlive = false }

    func writabilityChanged(_ isWritable: Bool) { receiver?.originWritabilityChanged(isWritable) }

    func deadlinePassed() {
        guard receiver != nil else { return retire() }
        let timeout = if case .head = reading { limits.responseTimeout } else { limits.streamTimeout }
        channel.deadline = channel.lastProgress + timeout
        guard channel.deadline <= channel.loop.now else { return }
        mayBeStale = false
        fail(link.timeoutRefusal(after: timeout))
    }

    func certificateRequested() { link.presentIdentity() }

    private func fail(_ refusal: Refusal) {
        let receiver = receiver
        close()
        receiver?.originFailed(refusal, fate: mayBeStale ? .metStaleConnection : .unknown)
    }
}
