import PKI
import Policy
import Support

/// A key, with all that a signature says about it. That comes from one reading of the identity, whose signer
/// asks the agent for that very key, so a renewal cannot make the two disagree.
struct SigningKey: Sendable {
    let id: String
    let algorithm: SigningAlgorithm
    /// The certificate's DER, in Base64. Nil for a secret.
    let certificate: String?
    /// Empty for an identity.
    let secret: [UInt8]
    /// For a scheme that signs with a key made from the secret, and not with the secret itself.
    let derivedKey = DerivedKey()
    private let signer: (any Signer)?

    init(_ identity: Identity, named name: String, for settings: SignatureSettings) throws(Problem) {
        do {
            (algorithm, id) = try settings.terms(
                for: identity.certificate, canUsePSS: identity.signer.canUsePSS)
        } catch {
            throw Problem("the identity \(name.quoted) cannot sign: \(error.message)", hint: error.hint)
        }
        certificate = identity.certificate.der.base64
        secret = []
        signer = identity.signer
    }

    init(secret text: String, named name: String, in encoding: SignatureSettings.SecretEncoding, id: String)
        throws(Problem)
    {
        let bytes: [UInt8]? =
            switch encoding {
            case .text: Array(text.utf8)
            // Standard Webhooks hands its secrets out with this prefix.
            case .base64: [UInt8](base64: text.trimmed.trimmingPrefix("whsec_"))
            case .hex: [UInt8](hex: text.trimmed)
            }
        guard let bytes, !bytes.isEmpty else {
            throw Problem(
                "the keychain item \(name.quoted) is not \(encoding.rawValue)",
                hint: "store it as the partner gave it, or change `secret_encoding`")
        }
        self.id = id
        algorithm = .hmacSHA256
        certificate = nil
        secret = bytes
        signer = nil
    }

    /// Whether signing waits for the key agent.
    var mayBlock: Bool { signer != nil }

    func sign(_ message: [UInt8]) throws(SigningFailure) -> [UInt8] {
        guard let signer else { return try SignatureScheme.Digest.sha256.of(message, keyedBy: secret) }
        return try SigningFailure.wrapping { () throws(Problem) in try algorithm.sign(message, with: signer) }
    }
}
