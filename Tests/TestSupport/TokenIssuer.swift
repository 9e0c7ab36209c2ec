import PKI
import Support

/// Signs service accounts' tokens as an API server does.
package struct TokenIssuer: Sendable {
    package static let name = "https://kubernetes.default.svc.cluster.local"

    package let id: String
    package let key: PrivateKey

    package init(_ id: String, key algorithm: KeyAlgorithm = .ec(bits: 256)) throws {
        self.id = id
        key = try PrivateKey(generating: algorithm)
    }

    package static func keySet(of issuers: TokenIssuer...) -> String {
        (["keys": issuers.map(\.webKey)] as JSON).text
    }

    /// `changes` replace the usual claims, and a null one takes a claim out.
    package func token(for account: String = "billing:api", _ changes: JSON = [:], header: JSON = [:]) throws
        -> String
    {
        let now = Timestamp.now.seconds
        let claims: JSON = [
            "iss": Self.name, "sub": "system:serviceaccount:\(account)", "aud": ["pingate"], "iat": now,
            "nbf": now,
            "exp": now + 600,
        ]
        let signed =
            Self.encoded(["alg": algorithm, "kid": id], header) + "." + Self.encoded(claims, changes)
        let digest: SignatureScheme.Digest = curveBits == 521 ? .sha512 : curveBits == 384 ? .sha384 : .sha256
        let signature = try key.sign(Array(signed.utf8), using: SignatureScheme(digest: digest))
        return signed + "."
            + (curveBits == nil ? signature : try key.publicKey.fixedWidthSignature(signature)).base64URL
    }

    private var curveBits: Int? { key.publicKey.nistCurveBits }
    private var algorithm: String { curveBits.map { "ES\(min($0, 512))" } ?? "RS256" }

    /// The numbers are cut from the end of the key's DER, where they are last but for RSA's exponent.
    private var webKey: JSON {
        let der = key.publicKey.der
        let common: JSON = ["use": "sig", "kid": id, "alg": algorithm]
        if case .rsa(let bits) = key.publicKey.algorithm {
            return common.adding(["kty": "RSA", "n": der.dropLast(5).suffix(bits / 8).base64URL, "e": "AQAB"])
        }
        let bits = curveBits ?? 0
        let width = (bits + 7) / 8
        let x = der.dropLast(width).suffix(width)
        return common.adding([
            "kty": "EC", "crv": "P-\(bits)", "x": x.base64URL, "y": der.suffix(width).base64URL,
        ])
    }

    private static func encoded(_ usual: JSON, _ changes: JSON) -> String {
        let changed = changes.members.reduce(usual) { $0.removing($1.name) }.adding(changes)
        return JSON.object(changed.members.filter { $0.value.text != "null" }).text.utf8.base64URL
    }
}
