import Policy
import Support

/// A credential, ready to go into one request.
package struct PreparedCredential: Sendable {
    package let field: (name: String, value: [UInt8])
    /// What to mask in the response. Empty unless the credential asks for that.
    package let redactions: [String]
    private let text: String
    /// Where an OAuth token came from. Nil for a stored secret, which cannot be renewed.
    private let cache: TokenCache?

    /// `text` follows the credential's prefix in the header. `parts` are the secrets that it encodes.
    init(_ credential: Credential, _ text: String, madeFrom parts: [String] = [], cache: TokenCache? = nil) {
        field = (name: credential.header, value: Array((credential.prefix + text).trimmed.utf8))
        redactions = credential.redacts ? [text] + parts : []
        self.text = text
        self.cache = cache
    }

    /// Whether a new token could mend a 401.
    package var isRenewable: Bool { cache != nil }

    /// Call after a 401. Returns whether the next request will carry another token.
    package func replace() -> Bool { cache?.replace(text) ?? false }

    /// Call when the origin has accepted the credential.
    package func noteAcceptance() { cache?.noteAcceptance() }
}
