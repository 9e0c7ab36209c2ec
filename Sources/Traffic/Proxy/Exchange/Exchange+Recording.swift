import Addresses
import EventLoop
import HTTP
import Policy
import Support
import Telemetry
import Upstream

/// What an exchange needs for its record while it is under way, and which is no part of that record.
struct RecordingState {
    /// Set once the request has passed its steps.
    fileprivate var account: TrafficAccount?
    /// Set while the request waits for a connection.
    fileprivate var dial: DialTimeline?
    /// A request that is sent again still counts once.
    fileprivate var isUseCounted = false
}

/// Fills in the exchange's record. A request that succeeds, with no access log and no traces, only counts.
extension Exchange {
    /// The request's trace. Unless records are published, the head is read only if a violation needs it.
    var trace: Trace? {
        session.worker.publishesRecords ? record.trace : Trace.begin(for: head, under: session.worker.tracing)
    }

    func notePlan(_ plan: RoutePlan) {
        let account = session.worker.upstream.account(for: plan)
        recording.account = account
        record.partner = account.partner
    }

    /// Returns the requester for a dial whose times go in the record.
    func beginDial() -> Requester {
        endDial()
        let timeline = DialTimeline()
        recording.dial = timeline
        record.times.connected = nil
        record.trace = trace
        return session.requester.recording(record, on: timeline)
    }

    func noteSending(_ request: OutboundRequest, over link: OriginLink) {
        endDial()
        record.times.connected = loop.now
        record.address = link.address
        guard !recording.isUseCounted, let account = recording.account else { return }
        recording.isUseCounted = true
        if !request.credentials.isEmpty { record.carried.credentials = request.credentials.map(\.name) }
        record.carried.signatories = request.signatories
        record.carried.isReported = !request.reports.isEmpty
        session.worker.upstream.meter.countUse(record.carried, in: account)
    }

    /// Readies the record of an exchange that ends without the whole of its origin's answer.
    func noteFailure(_ refusal: String?) {
        endDial()
        record.refusal = refusal
        describeDestination()
        session.worker.upstream.findPartner(of: &record)
    }

    func noteCallerLeft() {
        noteFailure(nil)
        guard record.status == nil else { return }
        record.times.ended = loop.now
        record.partner?.count(.unanswered, taking: record.times)
    }

    /// Fills in what only the access log and the span read.
    func describeRequest() {
        guard session.worker.publishesRecords else { return }
        describeDestination()
        record.method = head.methodName
        record.path = head.path
        let plan = target?.pipeline?.plan
        record.usesTLS = plan?.admission.usesTLS ?? (target?.destination.scheme != .http)
        record.identity = recording.account?.use.identity ?? plan?.admission.identityName
    }

    private func describeDestination() {
        record.endpoint = target?.destination.endpoint ?? (try? session.requested(by: head))?.endpoint
        record.caller = target?.destination.caller
    }

    private func endDial() {
        if let dial = recording.dial.take() { record.times.dialSteps += dial.steps(until: loop.now) }
    }
}
