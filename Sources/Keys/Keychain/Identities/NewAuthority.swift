import COpenSSL
import PKI
import Support

/// A CA for the gateway, ready to be stored.
package struct NewAuthority {
    package let key: KeyMaterial
    /// Its own certificate first.
    package let chain: [Certificate]

    /// A fresh root, which may issue leaves only.
    package init(validFrom now: Timestamp) throws(KeychainError) {
        let key = try failing(as: .notAvailable) { try PrivateKey(generating: .ec(bits: 256)) }
        // Clients that hold two roots of one name may try only the first.
        let draft = CertificateDraft(
            commonName: "pingate CA \(key.publicKey.pin.digest.prefix(4).hex)",
            role: .authority(pathLength: 0),
            key: key.publicKey, validity: (now - .days(1))...(now + .days(3650)))
        chain = [try failing(as: .notAvailable) { try draft.selfSigned(with: key) }]
        self.key = try KeyMaterial(key)
    }

    /// A company's own signing certificate, perhaps with the chain up to its root.
    package init(_ parts: IdentityParts, at now: Timestamp) throws(KeychainError) {
        let (key, chain) = try failing(as: .parameter) { try parts.assembled() }
        let unfitKind: String? =
            switch key.publicKey.algorithm {
            case .rsaPSS: "RSA-PSS"
            case .mlDSA: "ML-DSA"
            default: nil
            }
        if let unfitKind {
            throw KeychainError(
                .parameter, "the gateway's CA cannot have an \(unfitKind) key",
                hint: "use RSA, ECDSA or Ed25519")
        }
        let hint = "give a CA certificate that is valid now (CA:TRUE, keyCertSign), with its key"
        for certificate in chain {
            guard certificate.isAuthority else {
                throw KeychainError(.parameter, "\(certificate.subject) is not a CA certificate", hint: hint)
            }
            guard now < certificate.notAfter else {
                throw KeychainError(
                    .parameter, "\(certificate.subject) expired at \(certificate.notAfter)", hint: hint)
            }
        }
        self.key = try KeyMaterial(key)
        self.chain = chain
    }
}
