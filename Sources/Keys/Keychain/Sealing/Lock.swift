import CSodium
import PKI
import Support

/// What someone shows in order to open a lock.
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

/// A value sealed under a key file, a passphrase or a token.
struct Lock: Sendable, Equatable, Packable {
    let kind: UnlockSecret.Kind
    /// Random bytes; for a token, a key encrypted to it.
    private let salt: [UInt8]
    /// Argon2id's costs; zero for other kinds.
    private let passes: Int
    private let memoryBytes: Int
    private var sealed: [UInt8] = []

    init(_ contents: Secret, under secret: UnlockSecret, context: [UInt8]) throws(KeychainError) {
        guard secret.value.count >= (secret.kind == .keyFile ? 32 : 1) else {
            throw KeychainError(
                .parameter,
                secret.kind == .keyFile ? "a key file needs at least 32 random bytes" : "the secret is empty")
        }
        kind = secret.kind
        // The second recommendation of RFC 9106, which fits a small container.
        (passes, memoryBytes) = kind == .passphrase ? (3, 64 << 20) : (0, 0)
        salt = kind == .token ? try TokenKey.encryptNewKey(to: secret) : .random(count: 16)
        sealed = try key(from: secret).seal(contents, context: context)
    }

    func open(with secret: UnlockSecret, context: [UInt8]) throws(KeychainError) -> Secret {
        guard secret.kind == kind else {
            throw KeychainError(.authenticationFailed, "a \(kind.noun) is needed, not a \(secret.kind.noun)")
        }
        guard let contents = try key(from: secret).open(sealed, context: context) else {
            throw KeychainError(
                .authenticationFailed, "the \(kind.noun) is wrong", hint: "give the one that was set last")
        }
        return contents
    }

    private func key(from secret: UnlockSecret) throws(KeychainError) -> SealingKey {
        let material: Secret =
            switch kind {
            case .keyFile: secret.value
            case .passphrase: try stretch(secret.value)
            case .token: try TokenKey.decrypt(salt, with: secret)
            }
        return SealingKey(hashing: material, keyedBy: Secret(salt))
    }

    /// One at a time, or many callers at once could use up the memory.
    private static let stretching = Guarded(())

    private func stretch(_ passphrase: Secret) throws(KeychainError) -> Secret {
        defer { withExtendedLifetime(passphrase) {} }
        return try Secret(capacity: SealingKey.size) { output throws(KeychainError) in
            let text = UnsafeRawPointer(passphrase.start).assumingMemoryBound(to: CChar.self)
            guard let start = output.baseAddress,
                Self.stretching.withLock({ _ in
                    crypto_pwhash(
                        start, UInt64(output.count), text, UInt64(passphrase.count), salt, UInt64(passes),
                        memoryBytes,
                        crypto_pwhash_ALG_ARGON2ID13)
                }) == 0
            else {
                throw KeychainError(
                    .notAvailable, "checking the passphrase needs \(memoryBytes >> 20) MiB of free memory")
            }
            return output.count
        }
    }

    func pack(into packer: inout Packer) { packer.put(kind, salt, passes, memoryBytes, sealed) }

    init(from unpacker: inout Unpacker) throws(Malformed) {
        (kind, salt, passes) = (try unpacker.take(), try unpacker.take(), try unpacker.take())
        (memoryBytes, sealed) = (try unpacker.take(), try unpacker.take())
        // Nothing vouches for these yet, so they must not be able to ask for unbounded work.
        let isBounded =
            salt.count == 16 && (1...16).contains(passes) && (8192...1 << 30).contains(memoryBytes)
        guard kind == .passphrase ? isBounded : passes == 0 && memoryBytes == 0 else { throw Malformed() }
    }
}
