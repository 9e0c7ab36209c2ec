import COpenSSL
import PKI
import Support

/// A TLS alert, by its number on the wire.
package struct Alert: Hashable, Sendable, CustomStringConvertible {
    package let code: UInt8

    /// The name that RFC 8446 gives it.
    package var description: String { Self.names[code] ?? "alert \(code)" }

    package var objectsToProtocols: Bool { code == 120 }
    package var objectsToVersion: Bool { code == 70 }
    package var objectsToName: Bool { code == 112 }
    /// What a server says when it shares no suite, group or signature with the client.
    package var objectsToParameters: Bool { code == 40 || code == 71 }
    /// The server does not have the host, or is broken, whatever a client offers.
    package var holdsForAnyHello: Bool { objectsToName || code == 80 }
    package var objectsToCertificate: Bool { (41...46).contains(code) || [48, 49, 51, 116].contains(code) }

    private static let names: [UInt8: String] = [
        10: "unexpected_message", 20: "bad_record_mac", 22: "record_overflow", 40: "handshake_failure",
        41: "no_certificate", 42: "bad_certificate", 43: "unsupported_certificate", 44: "certificate_revoked",
        45: "certificate_expired", 46: "certificate_unknown", 47: "illegal_parameter", 48: "unknown_ca",
        49: "access_denied", 50: "decode_error", 51: "decrypt_error", 70: "protocol_version",
        71: "insufficient_security", 80: "internal_error", 86: "inappropriate_fallback", 90: "user_canceled",
        109: "missing_extension", 110: "unsupported_extension", 112: "unrecognized_name",
        116: "certificate_required", 120: "no_application_protocol",
    ]
}

package enum TLSFailure: Error, Sendable, CustomStringConvertible {
    case alertReceived(Alert)
    /// What the peer sent is no TLS record, as when it speaks HTTP or SMTP in cleartext.
    case notTLS
    /// The peer chose a version outside the offer.
    case unsupportedVersion
    /// The server lacks secure renegotiation (RFC 5746).
    case legacyServer
    /// The peer used a curve or a signature outside the offer.
    case unofferedParameters
    /// A handshake message, nearly always the peer's certificates, is over the limit.
    case oversizedMessage
    case renegotiationRefused
    case certificateChanged
    indirect case signingFailed(Problem)
    indirect case other(String)

    private static let reasonsForCleartext = [
        SSL_R_WRONG_VERSION_NUMBER, SSL_R_HTTP_REQUEST, SSL_R_HTTPS_PROXY_REQUEST,
    ]

    init(_ error: OpenSSLError) {
        let reasons = error.codes.map(shim_error_reason)
        if reasons.contains(SSL_R_UNSUPPORTED_PROTOCOL) {
            self = .unsupportedVersion
        } else if reasons.contains(SSL_R_UNSAFE_LEGACY_RENEGOTIATION_DISABLED) {
            self = .legacyServer
        } else if reasons.contains(SSL_R_WRONG_CURVE) || reasons.contains(SSL_R_WRONG_SIGNATURE_TYPE) {
            self = .unofferedParameters
        } else if reasons.contains(SSL_R_EXCESSIVE_MESSAGE_SIZE) {
            self = .oversizedMessage
        } else if reasons.contains(where: Self.reasonsForCleartext.contains) {
            self = .notTLS
        } else {
            self = .other(error.description)
        }
    }

    package var objectsToParameters: Bool {
        switch self {
        case .alertReceived(let alert): alert.objectsToParameters
        case .unofferedParameters: true
        default: false
        }
    }

    package var description: String {
        switch self {
        case .unofferedParameters: "the peer used a curve or signature that was not offered"
        case .alertReceived(let alert): "the peer sent the TLS alert \(alert)"
        case .notTLS: "the peer sent something other than TLS"
        case .unsupportedVersion: "the peer chose a TLS version that was not offered"
        case .legacyServer: "the peer lacks secure renegotiation"
        case .oversizedMessage:
            "the peer's certificates exceed `limits.chain_bytes`, or another message is too long"
        case .renegotiationRefused: "the peer asked to renegotiate TLS"
        case .certificateChanged: "the peer changed its certificate while renegotiating"
        case .signingFailed(let problem): problem.message
        case .other(let reason): "TLS failed: \(reason)"
        }
    }
}
