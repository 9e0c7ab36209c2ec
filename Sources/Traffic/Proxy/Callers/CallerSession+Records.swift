import Addresses
import EventLoop
import HTTP
import Journal
import Support
import Telemetry
import Upstream

/// What is written down about a caller's requests: violations, faults, and the record of each exchange.
extension CallerSession {
    /// Sends a violation to the journal or a fault to the log, and returns the caller's answer.
    @discardableResult
    func report(_ refusal: Refusal, going endpoint: Endpoint?) -> LocalResponse {
        guard case .violation(var violation, _) = refusal else {
            refusal.log(going: endpoint, from: client)
            return LocalResponse(refusal, id: nil)
        }
        violation.client = client
        return LocalResponse(refusal, id: worker.upstream.services.journal?.record(violation))
    }

    /// Records a tunnel whose rule has `action: report`.
    func reportIfUnlisted(_ destination: Destination) {
        if let violation = worker.upstream.report(forGoingTo: destination) {
            report(.violation(violation), going: nil)
        }
    }

    /// The caller's answer, once any refusal has been reported.
    func answer(for rejection: Rejection, going endpoint: Endpoint?) -> LocalResponse {
        switch rejection {
        case .malformed(let error): LocalResponse(error)
        case .refused(let refusal): report(refusal, going: endpoint)
        case .reported(let response): response
        }
    }

    func beginRecord(going endpoint: Endpoint? = nil) -> ExchangeRecord {
        var record = ExchangeRecord(client: client, began: worker.loop.now)
        record.endpoint = endpoint
        return record
    }

    func noteAnswer(_ status: Int, in record: inout ExchangeRecord) {
        record.status = status
        record.times.answered = worker.loop.now
        worker.upstream.meter.countAnswer(in: record)
    }

    func endRecord(_ record: ExchangeRecord) {
        var ended = record
        ended.time = .now
        ended.times.ended = worker.loop.now
        worker.upstream.services.traffic.accessLog?(ended)
    }

    /// Reports the refusal of a tunnel, ends its record, and returns the caller's answer.
    @discardableResult
    func refuseTunnel(_ refusal: Refusal, ending record: ExchangeRecord) -> LocalResponse {
        let answer = report(refusal, going: record.endpoint)
        var refused = record
        refused.refusal = refusal.name
        if case .violation(let violation, _) = refusal { refused.identity = violation.identity }
        noteAnswer(answer.status, in: &refused)
        endRecord(refused)
        return answer
    }
}
