import Addresses
import Policy
import Support
import Telemetry

/// A sink as the configuration describes it.
enum SinkTarget {
    case file(FilePath)
    case syslog(MonitoringSettings.Syslog)
    case otlp(MonitoringSettings.Receiver)
    case webhook(MonitoringSettings.Receiver)
    /// Pin reports have a sink for each server, so that a server that is down holds up no other.
    case reports(Endpoint)

    static func all(in settings: MonitoringSettings) -> [SinkTarget] {
        let named: [SinkTarget?] = [
            settings.file.map(file), settings.syslog.map(syslog), settings.otlp.map(otlp),
            settings.webhook.map(webhook),
        ]
        return named.compactMap(\.self) + settings.reportAddresses.map(\.url.endpoint).distinct.map(reports)
    }

    var name: SinkName {
        switch self {
        case .file: .file
        case .syslog: .syslog
        case .otlp: .otlp
        case .webhook: .webhook
        case .reports(let server): .reports(server)
        }
    }
}
