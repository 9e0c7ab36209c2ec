import CSodium
import PKI
import Support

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
        if secret.kind == .keyFile, secret.value.count < 32 {
            throw KeychainError(.parameter, "a key file needs at least 32 random bytes")
        }
        guard secret.value.count > 0 else { throw KeychainError(.parameter, "the secret is empty") }
        kind = secret.kind
        // The second recommendation of RFC 9106, which fits a small container.
        passes = kind == .passphrase ? 3 : 0
        memoryBytes = kind == .passphrase ? 64 << 20 : 0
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

    /// Argon2id runs for one passphrase at a time, since many at once could use up the memory.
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
        kind = try unpacker.take()
        salt = try unpacker.take()
        passes = try unpacker.take()
        memoryBytes = try unpacker.take()
        sealed = try unpacker.take()
        // The costs are not authenticated until the lock has been opened, so they must be bounded.
        let isBounded =
            salt.count == 16 && (1...16).contains(passes) && (8192...1 << 30).contains(memoryBytes)
        let hasNoCosts = passes == 0 && memoryBytes == 0
        guard kind == .passphrase ? isBounded : hasNoCosts else { throw Malformed() }
    }
}
