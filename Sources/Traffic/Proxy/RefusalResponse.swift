import HTTP
import Journal
import Support
import Upstream

extension LocalResponse {
    /// The reason phrase is the refusal's name, because that line is all that most clients show.
    init(_ refusal: Refusal, id: ViolationID?) {
        let (status, errorType) = refusal.statusAndErrorType
        let lines = [
            "pingate: \(refusal.name): \(refusal.detail.asSentence)",
            refusal.fixForCaller.map { "fix: \($0)" },
            id.map { "violation: \($0)" },
        ]
        self.init(
            status: status, reason: refusal.name,
            body: lines.compactMap { $0?.printable }.joined(separator: "\n") + "\n")
        var parameters = ["error=\(errorType)"]
        if case .violation(_, let alert?) = refusal {
            parameters += [
                "alert-id=\(alert.code)", "alert-message=\(Self.structuredString(alert.description))",
            ]
        }
        parameters.append("details=\(Self.structuredString("\(refusal.name): \(refusal.detail)"))")
        fields = [("Proxy-Status", (["pingate"] + parameters).joined(separator: "; "))]
        if case .violation(let violation, _) = refusal { keepsConnection = violation.kind == .requestDenied }
        switch refusal {
        case .fault(.tooManyRequests, _), .fault(.tooManyConnections, _): fields.append(("Retry-After", "1"))
        default: break
        }
        if status == 407 { fields.append(("Proxy-Authenticate", "Basic realm=\"pingate\"")) }
    }

    /// For `Max-Forwards: 0`. A TRACE is not sent back, since it may hold the caller's password.
    init(asLastHopOf head: RequestHead) {
        self.init(
            status: head.methodName == "OPTIONS" ? 200 : 501, reason: "max-forwards",
            body: "pingate: Max-Forwards is 0, so the request went no further.\n")
        fields = [("Proxy-Status", "pingate; error=proxy_internal_response")]
    }

    init(_ error: MessageError) {
        let reasons = [
            408: "Request Timeout", 431: "Request Header Fields Too Large", 505: "HTTP Version Not Supported",
        ]
        self.init(
            status: error.status, reason: reasons[error.status] ?? "Bad Request",
            body: "pingate: \(error.reasonAndAdvice.printable)\n")
        fields = [
            (
                "Proxy-Status",
                "pingate; error=http_request_error; details=\(Self.structuredString(error.reason))"
            )
        ]
    }
}

extension Refusal {
    /// The error types are RFC 9209's.
    fileprivate var statusAndErrorType: (status: Int, errorType: String) {
        switch self {
        case .violation(let violation, let alert):
            switch violation.kind {
            case .pinMismatch, .untrustedRoot, .expired, .notYetValid, .hostnameMismatch, .invalidChain,
                .weakCrypto,
                .revoked, .revocationUnknown, .transparency, .pinsExpired, .caRefused:
                (502, "tls_certificate_error")
            case .tlsVersion, .cipherSuite: (502, "tls_protocol_error")
            case .identityRejected: (502, alert == nil ? "tls_protocol_error" : "tls_alert_received")
            case .privateAddress: (502, "destination_ip_prohibited")
            case .identityUnavailable, .credentialUnavailable: (503, "proxy_configuration_error")
            case .denied, .requestDenied, .cleartext: (403, "http_request_denied")
            case .callerUnknown: (407, "http_request_denied")
            case .hostFronting: (421, "http_request_denied")
            }
        case .fault(let fault, _):
            switch fault {
            case .dnsError: (502, "dns_error")
            case .dnsTimeout: (504, "dns_timeout")
            case .connectionRefused: (502, "connection_refused")
            case .unroutable: (502, "destination_ip_unroutable")
            case .connectionTimeout: (504, "connection_timeout")
            case .connectionTerminated: (502, "connection_terminated")
            case .tlsError, .renegotiationRefused: (502, "tls_protocol_error")
            case .responseTimeout: (504, "http_response_timeout")
            case .badResponse: (502, "http_protocol_error")
            case .badRequest: (400, "http_request_error")
            case .bodyTooLarge: (413, "http_request_error")
            case .parentRefused: (502, "destination_unavailable")
            case .loop: (502, "proxy_loop_detected")
            case .overloaded, .tooManyConnections: (503, "connection_limit_reached")
            case .tooManyRequests: (429, "http_request_denied")
            case .internalError: (502, "proxy_internal_error")
            }
        }
    }
}
