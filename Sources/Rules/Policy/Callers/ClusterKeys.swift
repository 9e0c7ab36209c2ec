import FoundationEssentials
import PKI
import Support

/// The public keys with which a cluster signs its service accounts' tokens.
package struct ClusterKeys: Hashable, Sendable {
    package struct Key: Hashable, Sendable {
        /// Nil for a key that has no `kid`, which is tried on any token.
        package let id: String?
        package let publicKey: PublicKey
        /// The one `alg` that a token under this key may name.
        package let algorithm: Algorithm
    }

    /// Those that an API server can sign with.
    package enum Algorithm: String, Decodable, Sendable {
        case rs256 = "RS256"
        case es256 = "ES256"
        case es384 = "ES384"
        case es512 = "ES512"
    }

    private struct WebKeySet: Decodable {
        let keys: [WebKey]
    }

    private struct WebKey: Decodable {
        let kty, kid, use, alg: String?
        let n, e: String?
        let crv, x, y: String?
    }

    /// A token without a `kid` is tried with each key, so this bounds the work that one can cause.
    private static let countLimit = 64
    package static let sizeLimit = 256 << 10

    package let all: [Key]

    /// From a JSON Web Key Set. Keys of other kinds or for other uses are passed over, as RFC 7517 asks.
    package init(webKeySet bytes: [UInt8]) throws(Problem) {
        guard bytes.count <= Self.sizeLimit,
            let set = try? JSONDecoder().decode(WebKeySet.self, from: Data(String(savedText: bytes).utf8))
        else {
            throw Problem(
                "this is not a JSON Web Key Set of up to \(Self.sizeLimit >> 10) KiB",
                hint: "use what `kubectl get --raw /openid/v1/jwks` prints")
        }
        try self.init(set.keys.compactMap(Self.key))
    }

    /// From a file with a JSON Web Key Set, or with the PEM keys that the API server's `--service-account-key-file` has.
    init(_ bytes: [UInt8], from file: FilePath) throws(Problem) {
        do throws(Problem) {
            if String(savedText: bytes).trimmed.hasPrefix("{") {
                try self.init(webKeySet: bytes)
            } else {
                try self.init(try KeyFile(bytes, from: file).entries.compactMap { Self.key($0.content) })
            }
        } catch {
            throw error.located(at: SourceLine(file: file))
        }
    }

    private init(_ keys: [Key]) throws(Problem) {
        guard (1...Self.countLimit).contains(keys.count) else {
            throw Problem(
                "there are \(keys.count) usable keys, where there must be from 1 to \(Self.countLimit)",
                hint: "a key must be RSA of 2048 to 8192 bits, P-256, P-384 or P-521")
        }
        all = keys
    }

    private static func key(_ content: KeyFile.Content) -> Key? {
        if case .publicKey(let publicKey) = content { return Key(publicKey, id: nil) }
        return content.certificate?.publicKey.flatMap { Key($0, id: nil) }
    }

    private static func key(_ written: WebKey) -> Key? {
        func number(_ text: String?) -> [UInt8] { text.flatMap { [UInt8](base64URL: $0.utf8) } ?? [] }
        let publicKey: PublicKey? =
            switch written.kty {
            case "RSA": PublicKey(rsaModulus: number(written.n), exponent: number(written.e))
            case "EC": PublicKey(curve: written.crv ?? "", x: number(written.x), y: number(written.y))
            default: nil
            }
        guard let key = publicKey.flatMap({ Key($0, id: written.kid) }), [nil, "sig"].contains(written.use),
            [nil, key.algorithm.rawValue].contains(written.alg)
        else { return nil }
        return key
    }
}

extension ClusterKeys.Key {
    fileprivate init?(_ publicKey: PublicKey, id: String?) {
        self.id = id
        self.publicKey = publicKey
        switch (publicKey.algorithm, publicKey.nistCurveBits) {
        case (.rsa(2048...8192), _): algorithm = .rs256
        case (.ec, 256): algorithm = .es256
        case (.ec, 384): algorithm = .es384
        case (.ec, 521): algorithm = .es512
        default: return nil
        }
    }

    /// Whether this key made a JSON Web Signature.
    package func verifies(_ signature: [UInt8], of message: [UInt8]) -> Bool {
        let digest: SignatureScheme.Digest =
            switch algorithm {
            case .rs256, .es256: .sha256
            case .es384: .sha384
            case .es512: .sha512
            }
        let encoded = algorithm == .rs256 ? signature : publicKey.derSignature(fromFixedWidth: signature)
        return encoded.map { publicKey.verifies($0, of: message, hashedBy: digest) } ?? false
    }
}
