import COpenSSL
import Support

/// What one source, or all of them together, says of a certificate.
enum RevocationStatus {
    case good(until: Timestamp)
    case revoked(Revocation)
    /// The string says why, as a clause for a finding.
    case unknown(String)

    /// Revoked outweighs good, and good outweighs unknown.
    func combined(with other: RevocationStatus) -> RevocationStatus {
        switch (self, other) {
        case (.revoked, _): self
        case (_, .revoked): other
        case (.good(let first), .good(let second)): .good(until: max(first, second))
        case (.good, .unknown): self
        case (.unknown, .good): other
        case (.unknown(let first), .unknown(let second)): .unknown("\(first); \(second)")
        }
    }
}

extension [RevocationStatus] {
    /// What all the statuses say together. Nil if there are none.
    var combined: RevocationStatus? {
        guard let first else { return nil }
        return dropFirst().reduce(first) { $0.combined(with: $1) }
    }
}

/// When and why a certificate was revoked, and who says so.
struct Revocation: CustomStringConvertible {
    static let noReason: Int32 = -1

    let time: Timestamp?
    /// A `CRLReason`, or `noReason`.
    let reason: Int32
    let source: String

    /// A hold is the one kind of revocation that can be lifted.
    var isHold: Bool { reason == CRL_REASON_CERTIFICATE_HOLD }

    var description: String {
        let why = reason > 0 ? " (\(String(cString: OCSP_crl_reason_str(Int(reason)))))" : ""
        let when = time.map { " at \($0)" } ?? ""
        return "was revoked\(when)\(why), says \(source)"
    }
}

/// The time for which a CRL or an OCSP response speaks.
struct StatusPeriod {
    let start: Timestamp
    let end: Timestamp

    /// A responder that signs on demand may have a clock slightly ahead of this one.
    private static let clockSkew = Duration.minutes(5)

    /// A statement that names no next update is good for a day.
    init(thisUpdate: UnsafePointer<ASN1_TIME>?, nextUpdate: UnsafePointer<ASN1_TIME>?) {
        start = Timestamp(asn1: thisUpdate) ?? .distantFuture
        end = Timestamp(asn1: nextUpdate) ?? start + .days(1)
    }

    func hasBegun(at time: Timestamp) -> Bool { start <= time + Self.clockSkew }

    /// Why the statement does not speak for that moment, if it does not.
    func fault(at time: Timestamp) -> String? {
        if !hasBegun(at: time) { return "is not valid until \(start)" }
        return time < end ? nil : "is stale since \(end)"
    }
}
