import Addresses
import EventLoop
import HTTP
import Journal
import Policy
import Support
import TLS
import Upstream

/// A caller's HTTP/1.1 connection, before and inside a tunnel. It reads one request at a time.
final class CallerConnection: ChannelDelegate {
    private enum State {
        case awaitingHead(SectionScanner, hasBegun: Bool)
        case openingTunnel
        case exchanging(Exchange)
        case closed
    }

    let channel: Channel
    let worker: Worker
    var targeting: Targeting
    private var state = State.awaitingHead(SectionScanner(), hasBegun: false)
    private var plan: Plan?
    private var hasServed = false

    init(_ channel: Channel, from client: SocketAddress, worker: Worker) {
        self.channel = channel
        self.worker = worker
        targeting = Targeting(client: client)
        channel.deadline = worker.loop.now + worker.limits.headerTimeout
        channel.delegate = self
    }

    // MARK: Requests

    func received(_ bytes: Bytes) -> Int {
        var rest = bytes
        do {
            while try read(&rest) {}
        } catch {
            reject(.malformed(error), answering: nil)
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
                (rest, state) = (rest.after(2), .awaitingHead(SectionScanner(), hasBegun: hasBegun))
                return true
            }
            guard rest[0] != 0x16 else {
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
            return try exchange.forwardBody(from: &rest)
        case .openingTunnel, .closed:
            return false
        }
    }

    private func begin(_ head: RequestHead) {
        channel.deadline = .never
        let destination: Destination
        if let plan, plan.isCurrent, targeting.repeats(head) {
            destination = plan.admission.destination
        } else {
            do {
                destination = try targeting.destination(
                    of: head, callers: worker.upstream.configuration.callers)
            } catch {
                return reject(error, answering: head.method)
            }
            plan = worker.upstream.knownPlan(for: destination)
        }
        guard head.method != .connect else {
            state = .openingTunnel
            return worker.loop.spawn { [self] in await openTunnel(to: destination) }
        }
        let exchange = Exchange(head, to: destination, hasFittingHost: targeting.hasFittingHost, from: self)
        state = .exchanging(exchange)
        exchange.start(with: plan)
    }

    /// The exchange has passed on a whole request and a whole response.
    func exchangeEnded(keepingAlive: Bool) {
        hasServed = true
        guard keepingAlive, !worker.isDraining else { return finish() }
        awaitRequest(within: worker.limits.idleTimeout)
    }

    private func awaitRequest(within timeout: Duration) {
        state = .awaitingHead(SectionScanner(), hasBegun: false)
        channel.deadline = worker.loop.now + timeout
        if channel.isWritable { channel.resume() }
    }

    private func openTunnel(to destination: Destination) async {
        channel.delegate = nil
        do {
            let handshake = CallerHandshake(channel, to: destination, from: targeting.client, worker: worker)
            guard try await handshake.run() else { return finish() }
            (targeting.tunnel, plan) = (destination.endpoint, nil)
            channel.delegate = self
            awaitRequest(within: worker.limits.idleTimeout)
        } catch {
            reject(error, answering: .connect, going: destination.endpoint)
        }
    }

    // MARK: Endings

    func reject(
        _ rejection: Rejection, answering method: RequestHead.Method?, going endpoint: Endpoint? = nil
    ) {
        if case .exchanging(let exchange) = state { return exchange.fail(rejection) }
        answer(rejection, to: method, going: endpoint)
    }

    func answer(_ rejection: Rejection, to method: RequestHead.Method?, going endpoint: Endpoint?) {
        let response: LocalResponse =
            switch rejection {
            case .malformed(let error): LocalResponse(error)
            case .refused(let refusal): worker.record(refusal, for: targeting.client, going: endpoint)
            }
        response.write(to: &channel.output, answering: method)
        finish()
    }

    func finish(isComplete: Bool = true) {
        state = .closed
        channel.finish(patience: worker.limits.idleTimeout, isComplete: isComplete)
    }

    func reset() {
        if case .exchanging(let exchange) = state { exchange.abandon() }
        state = .closed
        channel.reset()
    }

    /// A connection that has yet to make its first request is let make it.
    func closeIfIdle() {
        guard case .awaitingHead(_, hasBegun: false) = state else { return }
        if hasServed, channel.isQuiet { return finish() }
        channel.deadline = min(channel.deadline, worker.loop.now + .seconds(1))
    }

    func rulesChanged() {
        targeting.forget()
        if case .exchanging(let exchange) = state { exchange.review() }
    }

    // MARK: The channel's calls

    func inputEnded(_ end: ChannelEnd) {
        guard case .awaitingHead = state else {
            // An exchange pauses the channel once its request is whole, so this one never will be.
            if case .exchanging = state {
                reject(.malformed(MessageError("the request's body was cut short")), answering: nil)
            }
            return
        }
        finish()
    }

    func outputFailed() { reset() }

    func writabilityChanged(_ isWritable: Bool) {
        switch state {
        case .exchanging(let exchange): exchange.callerWritabilityChanged(isWritable)
        case .awaitingHead: if isWritable { channel.resume() } else { channel.pause() }
        case .openingTunnel, .closed: break
        }
    }

    func deadlinePassed() {
        guard case .awaitingHead(_, hasBegun: true) = state else { return finish() }
        reject(
            .malformed(MessageError("the request's head did not arrive in time", status: 408)), answering: nil
        )
    }

    /// Only the first handshake asks, and that runs without a delegate.
    func certificateRequested() { reset() }
}
