import Addresses
import EventLoop
import HTTP
import Policy
import Support
import Telemetry

/// Keeps the record of one request that the gateway makes for itself, such as one for a token.
final class OwnCallRecorder {
    private let upstream: Upstream
    private let destination: Destination
    private let timeline = DialTimeline()
    private var record: ExchangeRecord

    /// Nil for a fetch of what a certificate points to, which is a part of some handshake and reaches no partner.
    init?(_ request: OwnRequest, to destination: Destination, through upstream: Upstream) {
        guard case .gateway(let identity) = destination.asker else { return nil }
        self.upstream = upstream
        self.destination = destination
        record = ExchangeRecord(.gateway, client: nil, began: upstream.loop.now)
        record.times.prepared = upstream.loop.now
        record.endpoint = destination.endpoint
        record.usesTLS = destination.scheme == .https
        record.identity = identity
        record.carried.signatories = request.signatories
        record.method = request.head.methodName
        record.path = request.head.path
        record.trace = Trace.begin(for: nil, under: upstream.configuration.monitoring.tracing)
    }

    var requester: Requester { Requester.gateway.recording(record, on: timeline) }

    func noteSending(_ request: OwnRequest, over link: OriginLink) {
        // A request that the origin turned away unread is sent again, and still counts once.
        let isFirst = record.times.connected == nil
        record.times.connected = upstream.loop.now
        record.times.dialSteps = timeline.steps(until: upstream.loop.now)
        timeline.enter(.wait, at: upstream.loop.now)
        record.address = link.address
        record.identity = link.admission.identityName
        record.bytesUp = request.body.count
        guard isFirst else { return }
        // On a shared connection, the link's plan may by now be a caller's.
        let account = upstream.account(for: upstream.knownPlan(for: destination) ?? link.plan)
        record.partner = account.partner
        upstream.meter.countUse(record.carried, in: account)
    }

    func noteAnswer(_ status: Int) {
        record.status = status
        record.times.answered = upstream.loop.now
    }

    func noteRefusal(_ refusal: Refusal) { record.refusal = refusal.name }

    func noteTimeout() {
        let fault: Fault = record.times.connected == nil ? .connectionTimeout : .responseTimeout
        record.refusal = fault.rawValue
    }

    func end(bytesDown: Int) {
        record.bytesDown = bytesDown
        record.times.ended = upstream.loop.now
        if record.times.connected == nil { record.times.dialSteps = timeline.steps(until: upstream.loop.now) }
        upstream.findPartner(of: &record)
        record.partner?.count(
            record.status.map(RequestOutcome.init(status:)) ?? .unanswered, taking: record.times)
        if let refusal = record.refusal { record.partner?.count(fault: refusal) }
        upstream.meter.publish(&record)
    }
}
