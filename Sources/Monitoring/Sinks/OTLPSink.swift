import Journal
import Policy
import Support
import Telemetry

/// Posts records to a collector as OpenTelemetry logs, in OTLP's JSON encoding.
final class OTLPSink: Sink {
    // The severity numbers of OpenTelemetry's log data model.
    private static let warnSeverity = 13
    private static let errorSeverity = 17

    let batchLimit = 100
    private let receiver: MonitoringSettings.Receiver
    private let poster: Poster
    private var lastWarning: String?

    init(receiver: MonitoringSettings.Receiver, poster: Poster) {
        self.receiver = receiver
        self.poster = poster
    }

    func deliver(_ records: [ViolationRecord]) async throws(DeliveryFailure) -> Receipt {
        let scope: JSON = ["scope": OTLP.scope, "logRecords": records.map(Self.logRecord)]
        let logs: JSON = ["resource": OTLP.resource, "scopeLogs": [scope]]
        let answer = try await poster.post(["resourceLogs": [logs]], to: receiver)
        guard let partial = OTLPPartialSuccess(in: answer) else { return Receipt(delivered: records.count) }
        let rejected = min(partial.rejectedCount, records.count)
        guard rejected > 0 else {
            logWarning(partial.message)
            return Receipt(delivered: records.count)
        }
        // The collector does not say which records it rejected, and OTLP forbids sending the request again.
        let explanation = partial.message.isEmpty ? "" : ": \(partial.message.quoted)"
        let reason = "\(receiver.url.endpoint) rejected \(rejected) of \(records.count) records\(explanation)"
        return Receipt(
            delivered: records.count - rejected,
            rejections: [Receipt.Rejection(count: rejected, reason: reason)])
    }

    private func logWarning(_ message: String) {
        guard !message.isEmpty, message != lastWarning else { return }
        lastWarning = message
        ServerLog.write(.sinkWarning, level: .warning, ["sink": SinkName.otlp, "warning": message.quoted])
    }

    private static func logRecord(_ record: ViolationRecord) -> JSON {
        let isBlocked = record.violation.action == .blocked
        let common: JSON = [
            "event.name": "pingate.violation", "log.record.uid": record.id,
            "server.address": record.violation.host,
            "server.port": record.violation.port.map(Int.init),
        ]
        let log: JSON = [
            "timeUnixNano": OTLP.unixNanoseconds(record.time),
            "observedTimeUnixNano": OTLP.unixNanoseconds(.now),
            "severityNumber": isBlocked ? errorSeverity : warnSeverity,
            "severityText": isBlocked ? "ERROR" : "WARN", "body": OTLP.anyValue(record.headline.json),
            "attributes": OTLP.attributes(common) + OTLP.ownAttributes(record.json(omitting: [.time])),
        ]
        return record.violation.traceID.map { log.adding(["traceId": $0]) } ?? log
    }
}
