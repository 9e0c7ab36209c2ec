import COpenSSL
import PKI
import Policy
import Support

extension OAuthClient.Assertion {
    private static let life = Duration.minutes(2)

    /// A JWT with which the client authenticates itself (RFC 7523). Signing may block.
    func signed(by signer: any Signer, as client: String, for tokenURL: OAuthURL) throws(Problem) -> String {
        let (algorithm, scheme) = try method(for: signer.publicKey.algorithm)
        let now = Timestamp.now
        var header: JSON = ["alg": algorithm, "typ": "JWT"]
        if let keyID { header = header.adding(["kid": keyID]) }
        let claims: JSON = [
            "iss": client, "sub": client, "aud": audience ?? tokenURL.description,
            "jti": String.unguessable(),
            "iat": now.seconds, "exp": (now + Self.life).seconds,
        ]
        let message = "\(header.text.utf8.base64URL).\(claims.text.utf8.base64URL)"
        var signature = try signer.sign(Array(message.utf8), using: scheme)
        if case .ec(let bits) = signer.publicKey.algorithm {
            signature = try Self.fixedWidthSignature(signature, width: (bits + 7) / 8)
        }
        return "\(message).\(signature.base64URL)"
    }

    private func method(for key: KeyAlgorithm) throws(Problem) -> (name: String, scheme: SignatureScheme) {
        switch key {
        case .rsa:
            (
                rsaAlgorithm.rawValue.uppercased(),
                SignatureScheme(digest: .sha256, usesPSS: rsaAlgorithm == .ps256)
            )
        case .rsaPSS: ("PS256", SignatureScheme(digest: .sha256, usesPSS: true))
        case .ec(bits: 256): ("ES256", SignatureScheme(digest: .sha256))
        case .ec(bits: 384): ("ES384", SignatureScheme(digest: .sha384))
        case .ec(bits: 521): ("ES512", SignatureScheme(digest: .sha512))
        case .ed25519: ("EdDSA", SignatureScheme(digest: nil))
        case .ec, .other:
            throw Problem(
                "the \(key) key of \(identity.quoted) cannot sign a client assertion",
                hint: "use an RSA, P-256, P-384, P-521 or Ed25519 key")
        }
    }

    /// JWS wants ECDSA's two numbers at a fixed width, and not in DER.
    private static func fixedWidthSignature(_ der: [UInt8], width: Int) throws(Problem) -> [UInt8] {
        let malformed = Problem("the key made a malformed signature")
        guard let pair = decodeDER(der, freeing: ECDSA_SIG_free, with: { d2i_ECDSA_SIG(nil, $0, $1) }) else {
            throw malformed
        }
        defer { ECDSA_SIG_free(pair) }
        var joined: [UInt8] = []
        for number in [ECDSA_SIG_get0_r(pair), ECDSA_SIG_get0_s(pair)] {
            var digits = [UInt8](repeating: 0, count: width)
            guard BN_bn2binpad(number, &digits, Int32(width)) == width else { throw malformed }
            joined += digits
        }
        return joined
    }
}

extension String {
    /// 256 random bits, safe in a URL.
    static func unguessable() -> String { [UInt8].random(count: 32).base64URL }
}
