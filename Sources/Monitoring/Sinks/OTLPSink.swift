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
        let resource: JSON = [
            "attributes": Self.attributes(["service.name": "pingate", "host.name": machineName])
        ]
        let scope: JSON = ["scope": ["name": "pingate"] as JSON, "logRecords": records.map(Self.logRecord)]
        let logs: JSON = ["resource": resource, "scopeLogs": [scope]]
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
        let own = record.json(omitting: [.time]).members.map { ("pingate." + $0.name, $0.value) }
        let common: JSON = [
            "event.name": "pingate.violation", "log.record.uid": record.id,
            "server.address": record.violation.host,
            "server.port": record.violation.port.map(Int.init),
        ]
        return [
            "timeUnixNano": "\(record.time.milliseconds)000000",
            "observedTimeUnixNano": "\(Timestamp.now.milliseconds)000000",
            "severityNumber": isBlocked ? errorSeverity : warnSeverity,
            "severityText": isBlocked ? "ERROR" : "WARN", "body": anyValue(record.headline.json),
            "attributes": attributes(common.adding(.object(own))),
        ]
    }

    private static func attributes(_ object: JSON) -> [JSON] {
        object.members.compactMap { name, value in anyValue(value).map { ["key": name, "value": $0] } }
    }

    /// The value as OTLP's `AnyValue`. Nil for null, which OTLP leaves out.
    private static func anyValue(_ value: JSON) -> JSON? {
        switch value {
        case .null: nil
        case .bool: ["boolValue": value]
        case .integer(let number): ["intValue": String(number)]
        case .string: ["stringValue": value]
        case .array(let items): ["arrayValue": ["values": items.compactMap(anyValue)] as JSON]
        case .object: ["kvlistValue": ["values": attributes(value)] as JSON]
        }
    }
}
