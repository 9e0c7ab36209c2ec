import COpenSSL
import PKI
import Support

/// Where a moment lies in a certificate's life.
package enum Validity: Sendable {
    case early, valid, expired
}

extension Certificate {
    package func validity(at now: Timestamp) -> Validity {
        if notAfter < now { return .expired }
        return now < notBefore ? .early : .valid
    }

    /// In lower-case hex.
    package var serialNumber: String { [UInt8](asn1: X509_get0_serialNumber(pointer)).hex }
}

extension Attributes {
    /// An identity's own certificate.
    package var leaf: Certificate? { chain.first.flatMap(Certificate.init) }

    var life: Life? { Life(of: chain.prefix(2).compactMap(Certificate.init)) }

    /// By the dates of its own certificate alone.
    func validity(at now: Timestamp) -> Validity? { leaf?.validity(at: now) }
}
