import Addresses
import EventLoop
import HTTP
import Policy
import Support
import TLS
import Telemetry
import Upstream

/// A caller's connection and an origin's, joined for as long as the rules allow it.
final class Relay: ConnectionHandler {
    /// How long a relay is silent, after its caller has finished sending, before the caller counts as gone.
    private static let giveUpTime = Duration.seconds(1)

    private let link: OriginLink
    private let destination: Destination
    private let login: CallerLogin?
    private let session: CallerSession
    /// The request that opened a WebSocket.
    private let request: RequestHead?
    private var record: ExchangeRecord
    /// Resets both connections. Nil unless the relay is running.
    private var cut: (() -> Void)?

    /// `record` is that of the tunnel, or of the request that opened a WebSocket.
    init(
        _ link: OriginLink, to destination: Destination, as login: CallerLogin?, in session: CallerSession,
        continuing record: ExchangeRecord, openedBy request: RequestHead? = nil
    ) {
        self.request = request
        self.link = link
        self.destination = destination
        self.login = login
        self.session = session
        self.record = record
        self.record.identity = link.admission.identityName
        self.record.address = link.address
    }

    func join(_ channel: Channel) {
        let relay = ByteRelay(channel, link.channel, idleTimeout: link.limits.streamTimeout)
        switch link.admission.rule.payload {
        case .http, .bytes:
            break
        case .postgres:
            relay.filterOpenings(first: PostgresCallerOpening(), second: PostgresOriginOpening())
        case .smtp:
            // The origin greets only before TLS, when anyone could have written its words.
            channel.write(Array("220 \(link.endpoint.host) ESMTP pingate\r\n".utf8))
        }
        relay.onCertificateRequest = link.presentIdentity
        relay.onFirstFinished = callerHasFinished
        relay.onIdle = reportIdle
        relay.onEnd = { [self] up, down, originEnd in
            if let originEnd, case .tls = originEnd { report(link.refusal(forEnd: originEnd)) }
            link.keepTicket()
            ended(up: up, down: down)
        }
        began(cutting: relay.cut)
    }

    /// As `join`, but if both connections are plain their bytes never leave the kernel.
    func splice(_ channel: Channel) {
        guard channel.canDetach, link.channel.canDetach else { return join(channel) }
        let caller = channel.detach()
        let origin = link.channel.detach()
        let splice = Splice(
            (caller.socket, caller.unsent + origin.unread), (origin.socket, origin.unsent + caller.unread),
            on: channel.loop, idleTimeout: link.limits.streamTimeout)
        splice.onFirstFinished = callerHasFinished
        splice.onIdle = reportIdle
        splice.onEnd = { [self] up, down in
            ended(up: up, down: down)
            channel.reportClosed()
            link.channel.reportClosed()
        }
        began(cutting: splice.cut)
        splice.start()
    }

    /// Nothing says when a stream of bytes is idle, so a relay lasts until the drain's time is up.
    func closeIfIdle() {}

    func rulesChanged() {
        session.review(link, to: destination, as: login, carrying: request, onRefusal: stop)
    }

    func chainWithdrawn() {
        if let refusal = link.revocation { stop(for: refusal) }
    }

    private func stop(for refusal: Refusal) {
        guard let cut else { return }
        report(refusal)
        cut()
    }

    /// A caller that has finished sending to a silent origin has most likely given up. The relay goes on,
    /// in case it has not, but no longer keeps it from other origins.
    private func callerHasFinished(lastProgress: Moment) {
        if lastProgress + Self.giveUpTime <= session.worker.loop.now { session.releaseSlot() }
    }

    private func began(cutting: @escaping () -> Void) {
        cut = cutting
        session.hand(to: self)
        countBeginning()
        // Either may have happened since the link was made, when there was no handler to tell.
        if link.generation != session.worker.upstream.generation { rulesChanged() }
        if link.revocation != nil { session.worker.loop.spawn { [self] in chainWithdrawn() } }
    }

    private func countBeginning() {
        let upstream = session.worker.upstream
        upstream.meter.count(.relays)
        // A WebSocket has been counted as the request that opened it.
        guard request == nil else { return }
        let account = upstream.account(for: link)
        record.kind = destination.exchangeKind
        record.method = nil
        record.status = nil
        record.partner = account.partner
        record.partner?.count(.relay, taking: record.times)
        upstream.meter.countUse(record.carried, in: account)
    }

    /// Both peers see only a reset, so the log is the one place that says why.
    private func reportIdle(after timeout: Duration) { report(link.idleRelayRefusal(after: timeout)) }

    private func report(_ refusal: Refusal) {
        record.refusal = refusal.name
        session.report(refusal, going: destination.endpoint, in: record.trace)
    }

    private func ended(up: Int, down: Int) {
        cut = nil
        record.bytesUp = up
        record.bytesDown = down
        session.endRecord(&record)
    }
}
