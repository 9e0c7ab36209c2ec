import Addresses
import EventLoop
import HTTP
import Policy
import Support
import TLS
import Upstream

/// A caller's HTTP/1.1 connection, before or inside a tunnel. It reads one request at a time.
final class HTTP1Caller: ConnectionHandler, CallerStream, ChannelDelegate {
    private enum State {
        case awaitingHead(SectionScanner, hasBegun: Bool)
        case exchanging(Exchange)
        /// A request has been refused, and the rest of its body is being read and dropped.
        case skippingBody
        /// Closed, or handed on.
        case over
    }

    /// How far the caller has got in hearing the response.
    private enum Response {
        case unsent
        /// The first byte of the next head has gone ahead of it. See `peerHasFinished`.
        case probed
        case begun
    }

    /// How soon after its request a caller that means to go on reading closes its sending side.
    private static let halfCloseTime = Duration.seconds(1)

    private let channel: Channel
    private let session: CallerSession
    private let worker: Worker
    private var state = State.awaitingHead(SectionScanner(), hasBegun: false)
    private var response = Response.unsent
    /// A caller that half-closes does so as its request ends. A FIN after this means that it has left.
    private var halfCloseDeadline = Moment.never
    private var version = HTTPVersion.http11
    private var keepsAlive = true
    /// A caller that waits for a 100 Continue may or may not send its body after a refusal.
    private var mayWithholdBody = false
    /// Takes the request's body out of its framing. Nil once the request is whole.
    private var body: BodyDecoder?
    /// How the response's body is framed for the caller.
    private var framing = Framing.empty

    /// Has the session serve HTTP/1.1 on the channel. `timeout` is for the first request to begin.
    static func serve(_ channel: Channel, in session: CallerSession, waiting timeout: Duration) {
        let handler = HTTP1Caller(channel, in: session)
        channel.deadline = channel.loop.now + timeout
        channel.delegate = handler
        session.hand(to: handler)
    }

    private init(_ channel: Channel, in session: CallerSession) {
        self.channel = channel
        self.session = session
        worker = session.worker
    }

    // MARK: Requests

    func received(_ bytes: Bytes) -> Int {
        var rest = bytes
        do {
            while try read(&rest) {}
        } catch {
            reject(error)
        }
        return bytes.count - rest.count
    }

    /// Returns whether there may be more to read.
    private func read(_ rest: inout Bytes) throws(MessageError) -> Bool {
        switch state {
        case .awaitingHead(var scanner, let hasBegun):
            guard !rest.isEmpty, channel.isWritable else { return false }
            // Some clients send an empty line after a body.
            if rest.count >= 2, rest[0] == 0x0D, rest[1] == 0x0A {
                rest = rest.after(2)
                state = .awaitingHead(SectionScanner(), hasBegun: hasBegun)
                return true
            }
            guard rest[0] != Hello.firstByte else {
                throw MessageError("this port speaks plain HTTP: use http:// in the proxy's URL")
            }
            guard let length = try scanner.length(in: rest, limit: worker.limits.headerBytes) else {
                if !hasBegun { channel.deadline = worker.loop.now + worker.limits.headerTimeout }
                state = .awaitingHead(scanner, hasBegun: true)
                return false
            }
            let head = try RequestHead(rest.first(length), limits: MessageLimits(worker.limits))
            rest = rest.after(length)
            begin(head)
            return true
        case .exchanging(let exchange):
            guard exchange.state.takesBody, let part = try body?.next(from: &rest) else { return false }
            switch part {
            case .needsMore: return false
            case .data(let data): exchange.forward(body: data)
            case .end(let trailers):
                body = nil
                halfCloseDeadline = worker.loop.now + Self.halfCloseTime
                channel.pause()
                exchange.forwardEnd(trailers: trailers)
            }
            return true
        case .skippingBody:
            switch try body?.next(from: &rest) {
            case .needsMore: return false
            case .data: channel.deadline = worker.loop.now + worker.limits.headerTimeout
            case .end, nil: exchangeEnded(isRequestWhole: true)
            }
            return true
        case .over:
            return false
        }
    }

    private func begin(_ head: RequestHead) {
        channel.deadline = .never
        guard head.method != .connect else { return openTunnel(head) }
        version = head.version
        keepsAlive = head.keepsAlive
        body = head.hasBody ? BodyDecoder(after: head, limits: MessageLimits(worker.limits)) : nil
        mayWithholdBody = head.hasBody && head.expectsContinue
        response = .unsent
        halfCloseDeadline = head.hasBody ? .never : worker.loop.now + Self.halfCloseTime
        let exchange = Exchange(head, from: self, in: session)
        state = .exchanging(exchange)
        exchange.start()
    }

    private func openTunnel(_ head: RequestHead) {
        let endpoint: Endpoint
        do { endpoint = try session.requested(by: head).endpoint } catch {
            let response = session.answer(for: error, going: nil)
            session.recordEarlyRejection(named: error.name, of: head, status: response.status)
            return answer(response, to: .connect)
        }
        let record = session.beginRecord(ofTunnelTo: endpoint, askedBy: head)
        do { session.gatewaysPassed = try worker.upstream.services.loopGuard.gatewaysPassed(by: head) } catch
        {
            return answer(session.refuseTunnel(error, ending: record), to: .connect)
        }
        state = .over
        channel.delegate = nil
        session.hand(to: nil)
        session.login = head.proxyAuthorization.flatMap(CallerLogin.init)
        let tunnel = Tunnel(channel, to: endpoint, replyingBy: .connect, in: session, continuing: record)
        worker.loop.spawn { await tunnel.open() }
    }

    // MARK: The exchange's calls

    func setReading(_ isReading: Bool) { if isReading { channel.resume() } else { channel.pause() } }

    func send(_ head: ResponseHead) {
        if head.isInterim {
            if version == .http11 { writeHead { head.write(to: &$0, for: .http11, keepingAlive: true) } }
        } else {
            framing = head.framing(for: version)
            // An origin that is closing will not read the rest of the request, so nor will the gateway.
            if worker.isDraining || (body != nil && !head.keepsAlive) { keepsAlive = false }
            if case .untilClose = framing {
                keepsAlive = false
                channel.resetUnlessFinished()
            }
            writeHead { head.write(to: &$0, for: version, keepingAlive: keepsAlive) }
            response = .begun
        }
        channel.flushSoon()
    }

    /// Writes a head, less its first byte if that has been sent as a probe.
    private func writeHead(_ write: (inout ByteBuffer) -> Void) {
        guard response == .probed else { return write(&channel.output) }
        response = .unsent
        var head = ByteBuffer()
        write(&head)
        channel.output.append(head.bytes.after(1))
    }

    func send(body data: Bytes) { channel.write(data, framed: framing) }

    func sendEnd(trailers: Fields?) {
        framing.writeEnd(trailers: trailers, to: &channel.output)
        channel.flushSoon()
    }

    func exchangeEnded(isRequestWhole: Bool) {
        guard isRequestWhole, keepsAlive else { return finish() }
        state = .awaitingHead(SectionScanner(), hasBegun: false)
        channel.deadline = worker.loop.now + worker.limits.idleTimeout
        if worker.isDraining { closeIfIdle() }
        if channel.isWritable { channel.resume() }
    }

    func answer(_ response: LocalResponse, to method: RequestHead.Method?) {
        var answer = response
        if !keepsAlive || version == .http10 || mayWithholdBody || worker.isDraining {
            answer.keepsConnection = false
        }
        writeHead { answer.write(to: &$0, answering: method) }
        guard answer.keepsConnection else { return finish() }
        channel.flushSoon()
        guard body != nil else { return exchangeEnded(isRequestWhole: true) }
        state = .skippingBody
        channel.deadline = worker.loop.now + worker.limits.headerTimeout
        channel.resume()
    }

    /// Without a length or chunks, only a reset shows that a body is not whole.
    func cut(_ code: HTTP2Code) { if framing == .untilClose { reset() } else { finish(isComplete: false) } }

    func switchProtocols(_ head: ResponseHead) -> Channel? {
        writeHead { head.write(to: &$0, for: .http11, keepingAlive: true) }
        state = .over
        return channel
    }

    // MARK: Endings

    private func reject(_ error: MessageError) {
        if case .exchanging(let exchange) = state { return exchange.fail(.malformed(error)) }
        if case .skippingBody = state { return finish() }
        session.recordUnreadableHead(status: error.status)
        answer(LocalResponse(error), to: nil)
    }

    private func finish(isComplete: Bool = true) {
        state = .over
        channel.finish(timeout: worker.limits.idleTimeout, isComplete: isComplete)
    }

    private func reset() {
        if case .exchanging(let exchange) = state { exchange.abandon() }
        state = .over
        channel.reset()
    }

    /// A close could cross a request on the wire. So a connection that was in use a moment ago is let make
    /// one more, whose answer says `Connection: close`.
    func closeIfIdle() {
        guard case .awaitingHead(_, hasBegun: false) = state else { return }
        channel.deadline = min(channel.deadline, channel.lastProgress + worker.idleGrace)
    }

    func chainWithdrawn() { if case .exchanging(let exchange) = state { exchange.chainWithdrawn() } }

    func rulesChanged() { if case .exchanging(let exchange) = state { exchange.rulesChanged() } }

    // MARK: The channel's calls

    func inputEnded(_ end: ChannelEnd) {
        switch state {
        // A caller that left without a close_notify is not waiting for one.
        case .awaitingHead: if case .finished = end { finish() } else { finish(isComplete: false) }
        // An exchange pauses the channel once its request is whole, so this one never will be.
        case .exchanging, .skippingBody: reject(MessageError("the request's body was cut short"))
        case .over: break
        }
    }

    func outputFailed() { reset() }

    /// The caller has either left or half-closed, and only a write tells which: one that has left answers it
    /// with a reset. Every head begins with the same byte, so that byte is sent early.
    func peerHasFinished() {
        guard case .exchanging = state else { return }
        let now = worker.loop.now
        // A FIN that came in time is a half-close, however long the response then takes.
        if now < halfCloseDeadline { halfCloseDeadline = .never }
        switch response {
        case .unsent:
            response = .probed
            channel.output.append("H")
            channel.flushSoon()
        case .probed:
            break
        case .begun:
            guard channel.lastProgress + Self.halfCloseTime <= now, channel.isWritable else { return }
            // No byte of a stalled body is known in advance, so the time of the FIN has to tell. A caller
            // whose FIN came early may be either, so it keeps its response and gives up only its slot.
            if halfCloseDeadline <= now { reset() } else { session.releaseSlot() }
        }
    }

    func writabilityChanged(_ isWritable: Bool) {
        switch state {
        case .exchanging(let exchange): exchange.callerWritabilityChanged(isWritable)
        case .awaitingHead, .skippingBody: setReading(isWritable)
        case .over: break
        }
    }

    func deadlinePassed() {
        guard case .awaitingHead(_, hasBegun: true) = state else { return finish() }
        reject(MessageError("the request's head did not arrive in time", status: 408))
    }

    /// Only the first handshake may ask for a certificate, and that runs before the channel has a delegate.
    func certificateRequested() { reset() }
}
