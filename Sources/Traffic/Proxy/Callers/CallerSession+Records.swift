import Addresses
import EventLoop
import HTTP
import Journal
import Support
import TLS
import Telemetry
import Upstream

/// The record of a tunnel that is open for HTTP. It is a class so that a session without one stays small.
final class OpenTunnel {
    /// A request that comes later than this was not waiting for the tunnel to open.
    fileprivate static let firstRequestTime = Duration.seconds(5)

    fileprivate let record: ExchangeRecord
    fileprivate let opened: Moment

    init(_ record: ExchangeRecord, at now: Moment) {
        self.record = record
        opened = now
    }
}

/// What is written down about a caller's requests: violations, faults, and the record of each exchange.
extension CallerSession {
    // MARK: Violations and faults

    /// Sends a violation to the journal or a fault to the log, and returns the caller's answer.
    @discardableResult
    func report(_ refusal: Refusal, going endpoint: Endpoint?, in trace: Trace? = nil) -> LocalResponse {
        guard case .violation(var violation, _) = refusal else {
            refusal.log(going: endpoint, from: client)
            return LocalResponse(refusal, id: nil)
        }
        violation.client = client
        violation.traceID = trace?.id
        return LocalResponse(refusal, id: worker.upstream.services.journal?.record(violation))
    }

    /// Records a tunnel whose rule has `action: report`, once: as it opens, or after a reload has made it so.
    func reportIfUnlisted(_ destination: Destination) {
        guard !isTunnelReported, let violation = worker.upstream.report(forGoingTo: destination) else {
            return
        }
        isTunnelReported = true
        report(.violation(violation), going: nil)
    }

    /// The caller's answer, once any refusal has been reported.
    func answer(for rejection: Rejection, going endpoint: Endpoint?, in trace: Trace? = nil) -> LocalResponse
    {
        switch rejection {
        case .malformed(let error): LocalResponse(error)
        case .refused(let refusal): report(refusal, going: endpoint, in: trace)
        case .reported(let response): response
        }
    }

    // MARK: Beginning a record

    /// The first request in a tunnel takes over the times of the tunnel's opening, which then has no line.
    func beginRecord(of head: RequestHead?) -> ExchangeRecord {
        var record = ExchangeRecord(.request, client: client, began: worker.loop.now)
        if worker.publishesRecords { record.trace = Trace.begin(for: head, under: worker.tracing) }
        guard let tunnel = unusedTunnel else { return record }
        if worker.loop.now <= tunnel.opened + OpenTunnel.firstRequestTime {
            record.times.include(openingOfTunnel: tunnel.record.times)
            // A violation during the opening names the tunnel's trace, so only a caller's own replaces that.
            if record.trace?.parent == nil { record.trace = tunnel.record.trace }
            unusedTunnel = nil
        }
        endUnusedTunnel()
        return record
    }

    /// `connect` is the request for the tunnel, if it was asked for in HTTP.
    func beginRecord(ofTunnelTo endpoint: Endpoint?, askedBy connect: RequestHead? = nil) -> ExchangeRecord {
        var record = ExchangeRecord(.tunnel, client: client, began: worker.loop.now)
        record.endpoint = endpoint
        record.method = connect?.methodName
        record.trace = Trace.begin(for: connect, under: worker.tracing)
        return record
    }

    /// As `whileDialling`, and puts the dial's times in a tunnel's record.
    func dial<Value>(
        for channel: Channel, turn: Turn? = nil, notingIn record: inout ExchangeRecord,
        _ dial: (Requester) async throws(Refusal) -> Value
    ) async throws(Refusal) -> Value {
        let timeline = DialTimeline()
        let requester = requester.recording(record, on: timeline)
        // A dial that fails has taken its time too.
        defer {
            record.times.dialSteps += timeline.steps(until: worker.loop.now)
            record.times.connected = worker.loop.now
        }
        return try await whileDialling(for: channel, turn: turn) { () async throws(Refusal) in
            try await dial(requester)
        }
    }

    // MARK: Ending a record

    func noteAnswer(_ status: Int, in record: inout ExchangeRecord) {
        record.status = status
        record.times.answered = worker.loop.now
        worker.upstream.meter.countAnswer(in: record)
    }

    /// Counts the record's refusal, if it has one, against its partner, and passes the record on.
    func endRecord(_ record: inout ExchangeRecord) {
        if let refusal = record.refusal { record.partner?.count(fault: refusal) }
        publish(&record)
    }

    /// Passes on the record of an ending that says nothing about a partner, since the caller brought it about.
    func publish(_ record: inout ExchangeRecord) {
        if worker.publishesRecords { worker.upstream.meter.publish(&record) }
    }

    /// Writes the line of a tunnel that was opened for HTTP, if no request has taken its record over.
    func endUnusedTunnel() {
        guard var record = unusedTunnel.take()?.record else { return }
        record.trace = record.refusal == nil ? nil : record.trace
        publish(&record)
    }

    /// Reports the refusal of a tunnel, ends its record, and returns the caller's answer.
    @discardableResult
    func refuseTunnel(_ refusal: Refusal, ending record: ExchangeRecord) -> LocalResponse {
        let answer = report(refusal, going: record.endpoint, in: record.trace)
        var refused = record
        refused.refusal = refusal.name
        if case .violation(let violation, _) = refusal { refused.identity = violation.identity }
        worker.upstream.findPartner(of: &refused)
        noteAnswer(answer.status, in: &refused)
        endRecord(&refused)
        return answer
    }

    /// Writes the line of a caller that was turned away before it had said where it was going.
    func recordEarlyRejection(named refusal: String, of connect: RequestHead? = nil, status: Int? = nil) {
        var record = ExchangeRecord(.tunnel, client: client, began: worker.loop.now)
        record.method = connect?.methodName
        record.status = status
        record.refusal = refusal
        publish(&record)
    }

    /// Writes the line of a request whose head could not be read. `status` is nil if it got no answer.
    func recordUnreadableHead(status: Int?) {
        guard case .tunnel(let endpoint, _) = routingMode else {
            return recordEarlyRejection(named: Fault.badRequest.rawValue, status: status)
        }
        var record = beginRecord(of: nil)
        record.endpoint = endpoint
        record.caller = countedAgainst
        worker.upstream.findPartner(of: &record)
        record.status = status
        record.refusal = Fault.badRequest.rawValue
        publish(&record)
    }
}
