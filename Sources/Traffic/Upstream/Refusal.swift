import Addresses
import Journal
import Support
import TLS
import Telemetry

/// Why a caller does not get what it asked for.
package enum Refusal: Error, Sendable {
    /// A rule was broken. The alert is the one with which the origin refused, if it did.
    case violation(Violation, alert: Alert? = nil)
    /// The network or the origin failed. It is logged, but is no violation.
    case fault(Fault, detail: String)

    /// The one word for it, which is also the reason phrase of the answer.
    package var name: String {
        switch self {
        case .violation(let violation, _): violation.kind.rawValue
        case .fault(let fault, _): fault.rawValue
        }
    }

    package var detail: String {
        switch self {
        case .violation(let violation, _): violation.detail
        case .fault(_, let detail): detail
        }
    }

    /// What an operator can do about a violation. It is the text that the journal's record has.
    package var fix: String? {
        if case .violation(let violation, _) = self { violation.likelyFix } else { nil }
    }

    /// The advice for the answer to the refused caller.
    package var fixForCaller: String? {
        if case .violation(let violation, _) = self { violation.fixForCaller ?? fix } else { nil }
    }

    /// Writes a fault's line in the log. A violation goes to the journal instead.
    package func log(going endpoint: Endpoint?, from client: SocketAddress? = nil) {
        let fields: JSON = [
            "fault": name, "host": endpoint?.host, "port": endpoint.map { Int($0.port) },
            "client": client, "detail": detail.asSentence,
        ]
        ServerLog.write(.fault, level: .warning, fields)
    }

    /// A violation that no host's rule has a part in.
    package static func blocked(
        _ kind: ViolationKind, _ detail: String, going destination: Destination, fix: String
    )
        -> Refusal
    {
        var violation = Violation(kind, .blocked, detail, going: destination)
        violation.fix = fix
        return .violation(violation)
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
    case bodyTooLarge = "body-too-large"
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
        let beginsWithWord = prefix { $0 != " " }.allSatisfy(\.isLetter)
        let text = beginsWithWord ? prefix(1).uppercased() + dropFirst() : self
        return hasSuffix(".") ? text : text + "."
    }
}
