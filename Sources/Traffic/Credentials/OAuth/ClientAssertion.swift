import PKI
import Policy
import Support

/// What a JWT of RFC 7523 says. A client that authenticates itself is its own subject.
struct AssertionClaims: Sendable {
    let issuer: String
    let subject: String
    let audience: String
    var scope: String?
}

extension OAuthClient.Assertion {
    private static let life = Duration.minutes(2)

    /// Signing may block.
    func signed(_ claims: AssertionClaims, by identity: Identity) throws(Problem) -> String {
        let algorithm: SigningAlgorithm
        let keyName: String?
        do {
            (algorithm, keyName) = try terms(for: identity.certificate)
        } catch {
            throw Problem(
                "the identity \(self.identity.quoted) is of no use: \(error.message)", hint: error.hint)
        }
        let now = Timestamp.now
        var header: JSON = ["alg": algorithm.nameInJWS, "typ": "JWT"]
        var payload: JSON = [
            "iss": claims.issuer, "sub": claims.subject, "aud": claims.audience, "jti": String.unguessable(),
            "iat": now.seconds, "exp": (now + Self.life).seconds,
        ]
        if let keyName { header = header.adding(["kid": keyName]) }
        if let scope = claims.scope { payload = payload.adding(["scope": scope]) }
        if hasThumbprint {
            header = header.adding(["x5t#S256": identity.certificate.der.sha256.base64URL])
            payload = payload.adding(["nbf": now.seconds])
        }
        let message = "\(header.text.utf8.base64URL).\(payload.text.utf8.base64URL)"
        return "\(message).\(try algorithm.sign(Array(message.utf8), with: identity.signer).base64URL)"
    }
}

extension SigningAlgorithm {
    /// Nil for one that signs no assertion.
    fileprivate var nameInJWS: String? {
        switch self {
        case .rsaV15SHA256: "RS256"
        case .rsaPSSSHA256: "PS256"
        case .ecdsaP256: "ES256"
        case .ecdsaP384: "ES384"
        case .ecdsaP521: "ES512"
        case .ed25519: "EdDSA"
        case .rsaPSSSHA512, .hmacSHA256, .rsaSHA256, .rsaSHA512, .ecdsaSHA256: nil
        }
    }
}

extension String {
    /// 256 random bits, safe in a URL.
    static func unguessable() -> String { [UInt8].random(count: 32).base64URL }
}
