import Support

/// What opens a `Lock`: a key file, a passphrase, or a token with its PIN.
package struct UnlockSecret: Sendable, Packable {
    package enum Kind: String, CaseIterable, Sendable, Packable, JSONString {
        case keyFile = "key-file"
        case passphrase
        case token

        package var description: String { rawValue }

        var noun: String { self == .keyFile ? "key file" : rawValue }
    }

    package let kind: Kind
    /// The key file's contents, the passphrase, or the token's PIN.
    package let value: Secret
    /// For a token, its PKCS#11 URI.
    package let token: String?

    package init(_ kind: Kind, _ value: Secret, token: String? = nil) {
        self.kind = kind
        self.value = value
        self.token = token
    }

    package func pack(into packer: inout Packer) { packer.put(kind, value, token) }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        self.init(try unpacker.take(), try unpacker.take(), token: try unpacker.take())
    }
}
