import PKI
import Support

/// How a request or a token is signed. The raw values are the names that RFC 9421 and draft-cavage send.
package enum SigningAlgorithm: String, Sendable {
    case rsaPSSSHA512 = "rsa-pss-sha512"
    case rsaPSSSHA256 = "rsa-pss-sha256"
    case rsaV15SHA256 = "rsa-v1_5-sha256"
    case ecdsaP256 = "ecdsa-p256-sha256"
    case ecdsaP384 = "ecdsa-p384-sha384"
    case ecdsaP521 = "ecdsa-p521-sha512"
    case ed25519
    case hmacSHA256 = "hmac-sha256"

    // Only draft-cavage has those below. Its ECDSA signature is in DER.

    case rsaSHA256 = "rsa-sha256"
    case rsaSHA512 = "rsa-sha512"
    case ecdsaSHA256 = "ecdsa-sha256"

    package var scheme: SignatureScheme {
        switch self {
        case .rsaPSSSHA512: SignatureScheme(digest: .sha512, usesPSS: true)
        case .rsaPSSSHA256: SignatureScheme(digest: .sha256, usesPSS: true)
        case .rsaV15SHA256, .rsaSHA256, .ecdsaP256, .ecdsaSHA256, .hmacSHA256:
            SignatureScheme(digest: .sha256)
        case .ecdsaP384: SignatureScheme(digest: .sha384)
        case .rsaSHA512, .ecdsaP521: SignatureScheme(digest: .sha512)
        case .ed25519: SignatureScheme(digest: nil)
        }
    }

    /// Signs with a key that fits. It may block.
    package func sign(_ message: [UInt8], with signer: any Signer) throws(Problem) -> [UInt8] {
        let signature = try signer.sign(message, using: scheme)
        guard self == .ecdsaP256 || self == .ecdsaP384 || self == .ecdsaP521 else { return signature }
        return try signer.publicKey.fixedWidthSignature(signature)
    }

    fileprivate func fits(_ key: PublicKey, canUsePSS: Bool) -> Bool {
        switch (self, key.algorithm) {
        case (.rsaPSSSHA512, .rsa), (.rsaPSSSHA256, .rsa): canUsePSS
        case (.rsaPSSSHA512, .rsaPSS), (.rsaPSSSHA256, .rsaPSS):
            key.requiredDigest == nil || key.requiredDigest == scheme.digest
        case (.rsaV15SHA256, .rsa), (.rsaSHA256, .rsa), (.rsaSHA512, .rsa), (.ed25519, .ed25519): true
        case (.ecdsaP256, .ec), (.ecdsaSHA256, .ec): key.nistCurveBits == 256
        case (.ecdsaP384, .ec): key.nistCurveBits == 384
        case (.ecdsaP521, .ec): key.nistCurveBits == 521
        default: false
        }
    }
}

extension [SigningAlgorithm] {
    package func first(fitting key: PublicKey, canUsePSS: Bool) throws(Problem) -> SigningAlgorithm {
        if let fitting = first(where: { $0.fits(key, canUsePSS: canUsePSS) }) { return fitting }
        let flaw = canUsePSS ? "" : ", in a token without PSS,"
        throw Problem(
            "its \(key.kind) key\(flaw) cannot sign with \(map(\.rawValue).joined(separator: " or "))",
            hint: "use an identity with a key that can, or another algorithm if the scheme has one")
    }

    /// What `algorithm` leaves of those that a scheme has for a private key. A secret has only HMAC.
    init(chosenIn values: SignatureSettings.Values, among forKeys: [SigningAlgorithm]) throws(Problem) {
        let offered = values[.secret] == nil ? forKeys : [.hmacSHA256]
        guard let node = values[.algorithm] else {
            self = offered
            return
        }
        self = offered.filter { node.isWord($0.rawValue) }
        guard !isEmpty else {
            throw node.unexpected(
                offered.map(\.rawValue).joined(separator: " or "),
                hint: "write one of these; `algorithm_label` changes only the name that is sent")
        }
    }
}

/// The hash of a body, or of an HMAC.
package enum HashName: String, CaseIterable, Sendable {
    case sha256 = "sha-256"
    case sha512 = "sha-512"

    package var digest: SignatureScheme.Digest { self == .sha256 ? .sha256 : .sha512 }
}

/// The name of the algorithm in a signature's header.
package enum AlgorithmLabel: Hashable, Sendable {
    case standard, omitted
    case custom(String)

    init(_ node: Node?) throws(Problem) {
        switch node {
        case nil: self = .standard
        case let node? where node.isWord("none"): self = .omitted
        case let node?: self = .custom(try node.headerText("an algorithm's name"))
        }
    }

    package func text(for algorithm: SigningAlgorithm) -> String? {
        switch self {
        case .standard: algorithm.rawValue
        case .omitted: nil
        case .custom(let text): text
        }
    }
}
