import EventLoop
import HTTP
import Support
import TLS
import Telemetry
import Upstream

/// A caller's connection and an origin's, joined for as long as the rules allow it.
final class Relay: ConnectionHandler {
    private let link: OriginLink
    private let destination: Destination
    private let login: CallerLogin?
    private let session: CallerSession
    /// The one that opened a WebSocket.
    private let request: RequestHead?
    private let started: Moment
    private var tally = Tally()
    private var cut: (() -> Void)?

    init(
        _ link: OriginLink, to destination: Destination, as login: CallerLogin?, in session: CallerSession,
        request: RequestHead? = nil
    ) {
        (self.link, self.destination, self.login, self.session) = (link, destination, login, session)
        (self.request, started) = (request, session.worker.loop.now)
        (tally.identity, tally.status) = (link.admission.identityName, request == nil ? nil : 101)
    }

    func join(_ channel: Channel) {
        let relay = ByteRelay(channel, link.channel, idleTimeout: session.worker.limits.streamTimeout)
        relay.onCertificateRequest = link.presentIdentity
        relay.onFirstFinished = callerHasFinished
        relay.onEnd = { [self] up, down, originEnd in
            if let originEnd, case .tls = originEnd { note(link.refusal(forEnd: originEnd)) }
            link.keepTicket()
            ended(up: up, down: down)
        }
        began(cutting: relay.cut)
    }

    /// For two plain connections, whose bytes then never leave the kernel.
    func splice(_ channel: Channel) {
        guard channel.canDetach, link.channel.canDetach else { return join(channel) }
        let (near, far) = (channel.detach(), link.channel.detach())
        let splice = Splice(
            (near.socket, near.unsent + far.unread), (far.socket, far.unsent + near.unread), on: channel.loop,
            idleTimeout: session.worker.limits.streamTimeout)
        splice.onFirstFinished = callerHasFinished
        splice.onEnd = { [self] up, down in
            ended(up: up, down: down)
            for detached in [channel, link.channel] { detached.onSent.take()?() }
        }
        began(cutting: splice.cut)
        splice.start()
    }

    /// Nothing says when a stream of bytes is idle.
    func closeIfIdle() {}

    func rulesChanged() {
        session.review(link, to: destination, as: login, onRefusal: stop)
    }

    func chainWithdrawn() { link.revocation.map(stop) }

    private func stop(for refusal: Refusal) {
        guard let cut else { return }
        note(refusal)
        cut()
    }

    /// A caller that has finished sending to a silent origin has most likely given up. The relay goes on,
    /// in case it has not, but no longer keeps it from other origins.
    private func callerHasFinished(lastProgress: Moment) {
        if lastProgress + .seconds(1) <= session.worker.loop.now { session.leaveSeat() }
    }

    private func began(cutting: @escaping () -> Void) {
        (cut, session.occupant) = (cutting, self)
        session.worker.upstream.meter.count(.relays)
        if link.generation != session.worker.upstream.generation { rulesChanged() }
        chainWithdrawn()
    }

    private func note(_ refusal: Refusal) {
        tally.refusal = refusal.name
        session.record(refusal, going: destination.endpoint)
    }

    private func ended(up: Int, down: Int) {
        (cut, tally.bytesUp, tally.bytesDown) = (nil, up, down)
        session.log(tally, of: request, to: destination, since: started)
    }
}
