import Addresses

/// Everything that a rule asks of an origin's certificates. Cheap to hash and compare.
package struct TrustRequirements: Hashable, Sendable {
    /// Any certificate in these ends a path. With none, nothing is trusted.
    package var anchors: [CertificatePool]
    /// Issuers that an origin may fail to send. They are never anchors.
    package var intermediates: [CertificatePool]
    /// Whether a missing issuer may be fetched from the address in the certificate.
    package var fetchesIntermediates: Bool
    package var pins: PinSet?
    package var revocation: RevocationMode
    /// CRLs from files, which are consulted unless `revocation` is `off`.
    package var revocationLists: [RevocationList]
    /// When present, Certificate Transparency is required, from these logs.
    package var transparency: TransparencyLogs?
    /// Adds the checks that ordinary private PKIs often fail.
    package var isStrict: Bool
    /// Applies Apple's limits on the lifetime of a server's certificate.
    package var limitsLifetime: Bool
    /// Admits RSA keys from 1024 bits, and SHA-1 signatures.
    package var allowsWeakCertificates: Bool
    /// The name that the leaf must be valid for, in place of the host's own.
    package var serverName: HostName?
    /// Lets a leaf without alternative names match by its common name, under an anchor that is not the system's.
    package var allowsCommonName: Bool

    package init(
        anchors: [CertificatePool] = [], intermediates: [CertificatePool] = [],
        fetchesIntermediates: Bool = false, pins: PinSet? = nil, revocation: RevocationMode = .stapled,
        revocationLists: [RevocationList] = [], transparency: TransparencyLogs? = nil,
        isStrict: Bool = false, limitsLifetime: Bool = false, allowsWeakCertificates: Bool = false,
        serverName: HostName? = nil, allowsCommonName: Bool = false
    ) {
        self.anchors = anchors
        self.intermediates = intermediates
        self.fetchesIntermediates = fetchesIntermediates
        self.pins = pins
        self.revocation = revocation
        self.revocationLists = revocationLists
        self.transparency = transparency
        self.isStrict = isStrict
        self.limitsLifetime = limitsLifetime
        self.allowsWeakCertificates = allowsWeakCertificates
        self.serverName = serverName
        self.allowsCommonName = allowsCommonName
    }
}

package enum RevocationMode: String, CaseIterable, Sendable {
    case off
    /// Heeds a stapled response, must-staple and CRL files, and fetches nothing.
    case stapled
    /// Like `stapled`, but fetches OCSP responses and CRLs too. An unknown status is reported.
    case soft
    /// Like `soft`, but an unknown status blocks.
    case hard
}
