import Support

/// How to sign. The key decides between RSA, ECDSA, Ed25519 and ML-DSA.
package struct SignatureScheme: Hashable, Sendable {
    /// The raw values are OpenSSL's names.
    package enum Digest: String, CaseIterable, Sendable {
        case sha256 = "SHA256"
        case sha384 = "SHA384"
        case sha512 = "SHA512"
        /// Only for ECDSA in TLS 1.0 and 1.1, which have no other digest.
        case sha1 = "SHA1"
        /// Only for RSA in TLS 1.0 and 1.1, which have no other digest.
        case md5AndSHA1 = "MD5-SHA1"
    }

    /// Nil for Ed25519 and ML-DSA, which hash by themselves.
    package var digest: Digest?
    /// For RSA: PSS with a salt as long as the digest, instead of PKCS#1 v1.5.
    package var usesPSS: Bool

    package init(digest: Digest?, usesPSS: Bool = false) {
        self.digest = digest
        self.usesPSS = usesPSS
    }
}

/// Signs with a private key that may be elsewhere: in the key agent, or in a hardware token.
package protocol Signer: Sendable {
    var publicKey: PublicKey { get }

    /// False for an RSA key in a token that signs only with PKCS#1 v1.5, which TLS 1.3 does not allow.
    var canUsePSS: Bool { get }

    /// Signs a whole message. It may block, so never call it on an event loop.
    func sign(_ message: [UInt8], using scheme: SignatureScheme) throws(Problem) -> [UInt8]
}

extension Signer {
    package var canUsePSS: Bool { true }
}

/// A certificate, its issuers, and the means to sign as it: a client identity, or the gateway's CA.
package struct Identity: Sendable {
    package let certificate: Certificate
    /// The chain above `certificate`, starting with its direct issuer.
    package let issuers: [Certificate]
    package let signer: any Signer

    package init(certificate: Certificate, issuers: [Certificate], signer: any Signer) {
        self.certificate = certificate
        self.issuers = issuers
        self.signer = signer
    }
}
