import Addresses
import Support

/// Names a sink in logs, in metrics and in the journal's bookmarks. The name leaves out the receiver's
/// address, so a sink whose address is corrected keeps its backlog.
package enum SinkName: Hashable, Sendable, JSONString {
    case file
    case syslog
    case otlp
    case webhook
    case accessLog
    case traces
    /// The pin failure reports that go to one server.
    case reports(Endpoint)

    package var description: String {
        switch self {
        case .file: "file"
        case .syslog: "syslog"
        case .otlp: "otlp"
        case .webhook: "webhook"
        case .accessLog: "access_log"
        case .traces: "traces"
        case .reports(let server): "reports:\(server)"
        }
    }
}
