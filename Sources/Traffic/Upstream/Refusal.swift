import Addresses
import Journal
import Support
import TLS
import Telemetry

/// Why a caller does not get what it asked for.
package enum Refusal: Error, Sendable {
    /// A rule was broken. `fix` is what an operator can do about it.
    case violation(Violation, fix: String, alert: Alert? = nil)
    /// The network or the origin failed. It is logged, but is no violation.
    case fault(Fault, detail: String)

    /// The one word for it, which is also the reason phrase of the answer.
    package var name: String {
        switch self {
        case .violation(let violation, _, _): violation.kind.rawValue
        case .fault(let fault, _): fault.rawValue
        }
    }

    package var detail: String {
        switch self {
        case .violation(let violation, _, _): violation.detail
        case .fault(_, let detail): detail
        }
    }

    package var fix: String? {
        if case .violation(_, let fix, _) = self { fix } else { nil }
    }

    /// Writes a fault's line in the log. A violation goes to the journal instead.
    package func log(going endpoint: Endpoint?, from client: SocketAddress? = nil) {
        let fields: JSON = [
            "fault": name, "host": endpoint?.host, "port": endpoint.map { Int($0.port) },
            "client": client, "detail": detail.asSentence,
        ]
        ServerLog.write(.fault, level: .warning, fields)
    }
}

package enum Fault: String, Sendable {
    case dnsError = "dns-error"
    case dnsTimeout = "dns-timeout"
    case connectionRefused = "connection-refused"
    case unroutable
    case connectionTimeout = "connection-timeout"
    case connectionTerminated = "connection-terminated"
    case tlsError = "tls-error"
    case renegotiationRefused = "renegotiation-refused"
    case responseTimeout = "response-timeout"
    case badRequest = "bad-request"
    case badResponse = "bad-response"
    case parentRefused = "parent-refused"
    case loop
    case overloaded
    case tooManyConnections = "too-many-connections"
    case tooManyRequests = "too-many-requests"
    case internalError = "internal-error"
}

extension String {
    /// A clause as a sentence. A host name that begins it keeps its spelling, so that a search finds it.
    package var asSentence: String {
        let isWord = prefix { $0 != " " }.allSatisfy(\.isLetter)
        return (isWord ? prefix(1).uppercased() + dropFirst() : self) + (hasSuffix(".") ? "" : ".")
    }
}
