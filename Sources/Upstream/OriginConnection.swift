import Addresses
import EventLoop
import HTTP
import Policy
import Support
import TLS
import Trust

/// Who gets an origin's response, as it comes.
package protocol ResponseReceiver: AnyObject {
    /// Any number of interim heads, then the final one.
    func receive(_ head: ResponseHead)
    func receive(body: Bytes)
    func receiveEnd(trailers: Fields?)
    /// The connection is gone. `wasStale` says that it had been idle, and closed without a byte of response.
    func originFailed(_ refusal: Refusal, wasStale: Bool)
    func originWritabilityChanged(_ isWritable: Bool)
}

/// An HTTP/1.1 connection to an origin that has passed. It carries one exchange at a time, and goes back
/// to its pool by itself when both request and response are whole.
package final class OriginConnection: ChannelDelegate {
    /// Why a request may be sent at all.
    enum Clearance {
        case verified(TrustProof, Evidence, since: Moment)
        case cleartext
    }

    private enum Reading {
        case nothing
        case head(SectionScanner)
        case body(BodyDecoder, endsAtClose: Bool)
    }

    package let address: SocketAddress
    let clearance: Clearance
    let negotiated: Negotiated?
    var plan: Plan
    var generation = -1

    private let channel: Channel
    private let limits: Limits
    private let holdsUntil: Timestamp
    private var receiver: (any ResponseReceiver)?
    private var reading = Reading.nothing
    private var method = RequestHead.Method.other
    /// Nil once the request is whole.
    private var requestFraming: Framing?
    private var keepsAlive = true
    private var idleTimeout: Duration
    private var idleSince: Moment?
    private var mayBeStale = false
    private var isClosed = false

    init(_ channel: Channel, to address: SocketAddress, clearance: Clearance, plan: Plan, limits: Limits) {
        self.channel = channel
        self.address = address
        self.clearance = clearance
        self.plan = plan
        self.limits = limits
        idleTimeout = limits.poolIdleTimeout
        holdsUntil =
            if case .verified(let proof, _, _) = clearance { proof.holdsUntil } else { .distantFuture }
        negotiated = channel.tls?.negotiated
        (channel.deadline, channel.delegate) = (.never, self)
    }

    package var endpoint: Endpoint { plan.admission.endpoint }
    package var scheme: Scheme { plan.admission.usesTLS ? .https : .http }
    private var messageLimits: MessageLimits { MessageLimits(limits) }
    var isUsable: Bool { channel.end == nil && Timestamp.now < holdsUntil }
    var isQuiet: Bool { channel.isQuiet }
    var idleMilliseconds: Int64 { idleSince.map { channel.loop.now.milliseconds - $0.milliseconds } ?? 0 }

    // MARK: The request

    package func send(_ head: RequestHead, replacingHost host: String?, to receiver: any ResponseReceiver) {
        self.receiver = receiver
        plan.pool.busyCount += 1
        (method, requestFraming, reading) = (head.method, head.framing, .head(SectionScanner()))
        mayBeStale = idleSince.take() != nil
        channel.deadline = channel.loop.now + limits.responseTimeout
        head.write(to: &channel.output, replacingHost: host)
        channel.flushSoon()
    }

    package func send(body: Bytes) {
        guard let requestFraming else { return }
        channel.write(body, framed: requestFraming)
    }

    package func sendEnd(trailers: Fields?) {
        requestFraming.take()?.writeEnd(trailers: trailers, to: &channel.output)
        channel.flushSoon()
        if case .nothing = reading { release() }
    }

    package func setReading(_ isReading: Bool) { if isReading { channel.resume() } else { channel.pause() } }

    /// Puts a connection that has no exchange into its pool.
    package func release() {
        endExchange()
        guard !isClosed else { return }
        keepTicket()
        guard keepsAlive, channel.isWritable else { return retire() }
        idleSince = channel.loop.now
        channel.deadline = channel.loop.now + idleTimeout
        channel.resume()
        plan.pool.add(self)
    }

    /// Returns a connection that was taken from the pool and not used, as idle as it was.
    func putBack() { plan.pool.add(self) }

    /// Ends the connection without a word to the receiver. Whatever is unsent stays so.
    package func close() {
        forget()
        channel.close()
    }

    private func retire() {
        forget()
        channel.finish(patience: limits.responseTimeout)
    }

    private func forget() {
        guard !exchange(&isClosed, with: true) else { return }
        if idleSince != nil { plan.pool.remove(self) }
        endExchange()
    }

    private func endExchange() {
        if receiver != nil { plan.pool.busyCount -= 1 }
        (receiver, reading, requestFraming) = (nil, .nothing, nil)
    }

    private func keepTicket() {
        guard let ticket = channel.tls?.ticket.take(), case .verified(_, let evidence, let since) = clearance
        else { return }
        plan.pool.resumption = RoutePool.Resumption(ticket: ticket, evidence: evidence, since: since)
    }

    // MARK: The response

    package func received(_ bytes: Bytes) -> Int {
        var rest = bytes
        mayBeStale = false
        do {
            while try read(&rest) {}
        } catch {
            fail(.fault(.badResponse, detail: "\(endpoint) sent a bad response: \(error.reason)"))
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
            guard head.status != 101 else { throw MessageError("it switched protocols unasked") }
            rest = rest.after(length)
            begin(head)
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

    private func begin(_ head: ResponseHead) {
        if head.isInterim {
            reading = .head(SectionScanner())
        } else {
            reading = .body(
                BodyDecoder(head.framing, limits: messageLimits), endsAtClose: head.framing == .untilClose)
            keepsAlive = head.keepsAlive
            if let announced = head.keepAliveTimeout {
                idleTimeout = min(limits.poolIdleTimeout, announced * 0.75)
            }
            channel.deadline = channel.loop.now + limits.streamTimeout
        }
        receiver?.receive(head)
    }

    private func endResponse(trailers: Fields?) {
        let receiver = receiver
        reading = .nothing
        // An origin may answer before it has read the whole request, and still want the rest.
        if requestFraming == nil { release() }
        receiver?.receiveEnd(trailers: trailers)
    }

    package func inputEnded(_ end: ChannelEnd) {
        if case .body(_, endsAtClose: true) = reading, case .finished = end { endResponse(trailers: nil) }
        if idleSince != nil { plan.pool.originClosed(afterIdling: idleMilliseconds) }
        guard receiver != nil else { return close() }
        if case .tls = end { (mayBeStale, plan.pool.resumption) = (false, nil) }
        fail(plan.admission.refusal(forLost: channel, at: address, end: end))
    }

    /// An origin that stops reading may have answered, so reading goes on until that ends too.
    package func outputFailed() { keepsAlive = false }

    package func writabilityChanged(_ isWritable: Bool) { receiver?.originWritabilityChanged(isWritable) }

    package func deadlinePassed() {
        guard receiver != nil else { return retire() }
        let timeout = if case .head = reading { limits.responseTimeout } else { limits.streamTimeout }
        channel.deadline = channel.lastProgress + timeout
        guard channel.deadline <= channel.loop.now else { return }
        mayBeStale = false
        fail(.fault(.responseTimeout, detail: "nothing moved to or from \(endpoint) for \(timeout.withUnit)"))
    }

    /// The origin asks late, by post-handshake authentication or renegotiation. The session has made sure
    /// that its certificate is still the one that passed.
    package func certificateRequested() { channel.present(plan.identity) }

    private func fail(_ refusal: Refusal) {
        let receiver = receiver
        close()
        receiver?.originFailed(refusal, wasStale: mayBeStale)
    }
}
