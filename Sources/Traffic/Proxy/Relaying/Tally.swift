import EventLoop
import HTTP
import Telemetry
import Upstream

/// How a request or a relay went, for the access log.
struct Tally {
    var status: Int?
    var refusal: String?
    var identity: String?
    var bytesUp = 0
    var bytesDown = 0
}

extension CallerSession {
    func log(_ tally: Tally, of request: RequestHead?, to destination: Destination, since start: Moment) {
        guard let accessLog = worker.upstream.services.traffic.accessLog else { return }
        var record = AccessRecord(client: client, caller: destination.caller, endpoint: destination.endpoint)
        (record.method, record.path, record.status) = (request?.methodName, request?.path, tally.status)
        (record.identity, record.refusal) = (tally.identity, tally.refusal)
        (record.bytesUp, record.bytesDown) = (tally.bytesUp, tally.bytesDown)
        record.milliseconds = worker.loop.now.milliseconds - start.milliseconds
        accessLog(record)
    }
}
