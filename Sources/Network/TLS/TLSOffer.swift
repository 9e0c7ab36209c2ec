import PKI
import Support

/// What the gateway proposes to an origin. It is spelled out in full, so no system setting can move it.
package struct TLSOffer: Hashable, Sendable {
    package var minimumVersion: TLSVersion
    package var maximumVersion = TLSVersion.tls13
    /// Offered after the usual curves.
    package var extraCurves: [ExtraCurve] = []
    package var requiresSecureRenegotiation = true
    package var requiresForwardSecrecy: Bool
    private var isPostQuantumOnly = false
    package var allowsWeakSignatures: Bool
    package var allowsRenegotiation: Bool
    /// For an identity that cannot sign with PSS. It rules out TLS 1.3.
    package var avoidsPSS = false
    private var isUnrestricted = false

    package init(
        minimumVersion: TLSVersion, requiresForwardSecrecy: Bool, allowsWeakSignatures: Bool,
        allowsRenegotiation: Bool
    ) {
        self.minimumVersion = minimumVersion
        self.requiresForwardSecrecy = requiresForwardSecrecy
        self.allowsWeakSignatures = allowsWeakSignatures
        self.allowsRenegotiation = allowsRenegotiation
    }

    /// Everything that OpenSSL can speak. Only for finding out why a real offer was turned down.
    package static var unrestricted: TLSOffer {
        var offer = TLSOffer(
            minimumVersion: .tls10, requiresForwardSecrecy: false, allowsWeakSignatures: true,
            allowsRenegotiation: false)
        offer.extraCurves = ExtraCurve.allCases
        offer.isUnrestricted = true
        return offer
    }

    /// Leaves only the key exchanges that resist a quantum computer. They exist only in TLS 1.3.
    package mutating func requirePostQuantum() {
        isPostQuantumOnly = true
        minimumVersion = .tls13
    }

    package func includes(suite: String) -> Bool {
        suites.contains(suite) || Self.tls13Suites.contains(suite)
    }

    /// Servers from before TLS 1.2 may also be from before secure renegotiation (RFC 5746).
    package var admitsLegacyServers: Bool { !requiresSecureRenegotiation || minimumVersion < .tls12 }

    var cipherList: String { isUnrestricted ? "ALL:eNULL:!aNULL" : suites.joined(separator: ":") }

    var groups: String {
        if isPostQuantumOnly { return Self.postQuantumGroups.joined(separator: ":") }
        let weak = isUnrestricted ? ["P-224", "P-192"] : []
        return ([Self.groups] + extraCurves.distinct.map(\.rawValue) + weak).joined(separator: ":")
    }

    var signatureAlgorithms: String {
        let weak = allowsWeakSignatures || minimumVersion < .tls12 ? ":ECDSA+SHA1:RSA+SHA1" : ""
        return Self.signatureAlgorithms + weak
    }

    private var suites: [String] { Self.forwardSecretSuites + (requiresForwardSecrecy ? [] : Self.rsaSuites) }

    /// A star sends a key share at once, so that an origin without the hybrid costs no second round trip.
    static let groups =
        PostQuantum.isAvailable
        ? "*" + postQuantumGroups.joined(separator: ":") + ":*" + classicalGroups : classicalGroups

    private static let classicalGroups = "X25519:P-256:P-384:P-521"

    static let postQuantumGroups = [
        "X25519MLKEM768", "SecP256r1MLKEM768", "SecP384r1MLKEM1024", "MLKEM768", "MLKEM1024",
    ]

    static let signatureAlgorithms =
        classicalSignatures + (PostQuantum.isAvailable ? ":mldsa65:mldsa87:mldsa44" : "")

    private static let classicalSignatures = [
        "ECDSA+SHA256", "ECDSA+SHA384", "ECDSA+SHA512", "ed25519", "ed448",
        "rsa_pss_rsae_sha256", "rsa_pss_rsae_sha384", "rsa_pss_rsae_sha512",
        "rsa_pss_pss_sha256", "rsa_pss_pss_sha384", "rsa_pss_pss_sha512",
        "RSA+SHA256", "RSA+SHA384", "RSA+SHA512",
    ].joined(separator: ":")

    static let tls13Suites = [
        "TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384", "TLS_CHACHA20_POLY1305_SHA256",
    ]
    static let modernCiphers = ["AES128-GCM-SHA256", "AES256-GCM-SHA384", "CHACHA20-POLY1305"]

    /// App Transport Security's lists, which have no finite-field Diffie-Hellman.
    private static let forwardSecretSuites =
        (modernCiphers + ["AES128-SHA256", "AES256-SHA384", "AES128-SHA", "AES256-SHA"])
        .flatMap { ["ECDHE-ECDSA-\($0)", "ECDHE-RSA-\($0)"] }
    private static let rsaSuites = [
        "AES128-GCM-SHA256", "AES256-GCM-SHA384", "AES128-SHA256", "AES256-SHA256", "AES128-SHA",
        "AES256-SHA",
    ]
}
