import Addresses
import HTTP
import Support
import TLS
import Upstream

/// One request and its response, each passed on as it comes. Either side's reading stops while the
/// other side cannot keep up.
final class Exchange: ResponseReceiver {
    private enum Response: Equatable {
        case awaited
        /// In the framing that the caller gets.
        case streaming(Framing)
        case whole
    }

    private let head: RequestHead
    private let destination: Destination
    private let hasFittingHost: Bool
    private let caller: CallerConnection
    private let channel: Channel
    private var origin: OriginConnection?
    /// Nil once the request is whole.
    private var body: BodyDecoder?
    private var response = Response.awaited
    private var keepsAlive: Bool
    private var hasRetried = false
    private var isOver = false

    init(
        _ head: RequestHead, to destination: Destination, hasFittingHost: Bool, from caller: CallerConnection
    ) {
        self.head = head
        self.destination = destination
        self.hasFittingHost = hasFittingHost
        self.caller = caller
        channel = caller.channel
        keepsAlive = head.keepsAlive
        body =
            head.framing == .empty
            ? nil : BodyDecoder(head.framing, limits: MessageLimits(caller.worker.limits))
    }

    // MARK: The request

    func start(with plan: Plan?) {
        channel.pause()
        if let idle = plan?.takeIdleConnection(forReplayable: head.isReplayable) {
            send(over: idle)
        } else {
            connect()
        }
    }

    private func connect() {
        let worker = caller.worker
        worker.loop.spawn { [self] in
            do throws(Refusal) {
                let connection = try await worker.upstream.connection(
                    to: destination, for: caller.targeting.client, isReplayable: head.isReplayable,
                    mustBeNew: hasRetried)
                if isOver { connection.release() } else { send(over: connection) }
            } catch {
                fail(.refused(error))
            }
        }
    }

    private func send(over connection: OriginConnection) {
        origin = connection
        // Resumed first, so that a body already here is checked before the head leaves.
        if body != nil { channel.resume() }
        connection.send(head, replacingHost: replacementHost(on: connection), to: self)
        if body == nil { connection.sendEnd(trailers: nil) }
    }

    /// The URL overrules the Host field (RFC 9112), and an upgrade may have changed the port.
    private func replacementHost(on connection: OriginConnection) -> String? {
        let endpoint = connection.endpoint
        if hasFittingHost, endpoint.port == destination.endpoint.port { return nil }
        return endpoint.port == connection.scheme.defaultPort ? endpoint.host.bracketed : endpoint.description
    }

    /// Returns whether the connection has moved on to its next request.
    func forwardBody(from rest: inout Bytes) throws(MessageError) -> Bool {
        while let origin, let part = try body?.next(from: &rest) {
            switch part {
            case .needsMore:
                return false
            case .data(let data):
                origin.send(body: data)
            case .end(let trailers):
                body = nil
                channel.pause()
                origin.sendEnd(trailers: trailers)
                if response == .whole { end() }
                return isOver
            }
        }
        return false
    }

    func originWritabilityChanged(_ isWritable: Bool) {
        guard body != nil else { return }
        if isWritable { channel.resume() } else { channel.pause() }
    }

    // MARK: The response

    func receive(_ answer: ResponseHead) {
        if answer.isInterim {
            if head.version == .http11 { answer.write(to: &channel.output, for: .http11, keepingAlive: true) }
        } else {
            let framing = answer.framing(for: head.version)
            // An origin that is closing will not read the rest of the request, so nor will the gateway.
            if framing == .untilClose || caller.worker.isDraining || (body != nil && !answer.keepsAlive) {
                keepsAlive = false
            }
            answer.write(to: &channel.output, for: head.version, keepingAlive: keepsAlive)
            response = .streaming(framing)
        }
        channel.flushSoon()
    }

    func receive(body data: Bytes) {
        if case .streaming(let framing) = response { channel.write(data, framed: framing) }
    }

    func receiveEnd(trailers: Fields?) {
        if case .streaming(let framing) = response {
            framing.writeEnd(trailers: trailers, to: &channel.output)
        }
        channel.flushSoon()
        response = .whole
        if body == nil { end() }
    }

    func callerWritabilityChanged(_ isWritable: Bool) { origin?.setReading(isWritable) }

    // MARK: Endings

    func originFailed(_ refusal: Refusal, wasStale: Bool) {
        origin = nil
        // The origin may have acted on the request before it closed, so only a harmless one is sent again.
        guard wasStale, head.isReplayable, !hasRetried else { return fail(.refused(refusal)) }
        hasRetried = true
        connect()
    }

    /// Ends the exchange if new rules would refuse it.
    func review() {
        guard let origin else { return }
        let worker = caller.worker
        worker.loop.spawn { [self] in
            do throws(Refusal) {
                let callers = worker.upstream.configuration.callers
                let name = try caller.targeting.caller(among: callers, going: destination.endpoint)
                let current = Destination(
                    destination.endpoint, scheme: destination.scheme, asker: .caller(name))
                try await worker.upstream.review(origin, for: current)
            } catch {
                fail(.refused(error))
            }
        }
    }

    func fail(_ rejection: Rejection) {
        guard !isOver else { return }
        abandon()
        switch response {
        case .awaited:
            caller.answer(rejection, to: head.method, going: destination.endpoint)
        case .streaming(let framing):
            if case .refused(let refusal) = rejection {
                caller.worker.record(refusal, for: caller.targeting.client, going: destination.endpoint)
            }
            // A cut body must never look complete. Without a length or chunks, only a reset shows it.
            if framing == .untilClose { caller.reset() } else { caller.finish(isComplete: false) }
        case .whole:
            caller.finish()
        }
    }

    func abandon() {
        isOver = true
        origin.take()?.close()
    }

    private func end() {
        (isOver, origin) = (true, nil)
        caller.exchangeEnded(keepingAlive: keepsAlive)
    }
}
