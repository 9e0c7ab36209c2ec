import Support

/// The SHA-256 hash of a public key's SubjectPublicKeyInfo.
package struct Pin: Hashable, Sendable, JSONString {
    package let digest: [UInt8]

    package init?(digest: [UInt8]) {
        guard digest.count == 32 else { return nil }
        self.digest = digest
    }

    package init(subjectPublicKeyInfo der: [UInt8]) { digest = der.sha256 }

    /// Reads `sha256/BASE64`, the form that `description` writes, and no other.
    package init?(canonical text: String) {
        guard text.hasPrefix("sha256/"), let digest = [UInt8](base64: text.dropFirst(7)) else { return nil }
        self.init(digest: digest)
    }

    package var description: String { "sha256/" + digest.base64 }
}
