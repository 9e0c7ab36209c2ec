import CSodium
import PKI
import Support

/// Another gateway's public key, as `pingate keychain status` prints it there.
package struct Recipient: Sendable, Equatable, CustomStringConvertible {
    private static let prefix = "pingate-x25519:"

    fileprivate let key: [UInt8]

    fileprivate init(key: [UInt8]) { self.key = key }

    package init(parsing text: String) throws(KeychainError) {
        key = Array(([UInt8](hex: text.trimmed.dropFirst(Self.prefix.count)) ?? []).prefix(32))
        guard key.count == 32, description == text.trimmed else {
            throw KeychainError(
                .parameter, "\(text.quoted) is not a gateway's public key, or is mistyped",
                hint: "copy it whole from `pingate keychain status` on that gateway")
        }
    }

    /// The text ends in a checksum, because a file sealed to a mistyped key is lost.
    package var description: String { Self.prefix + (key + key.sha256.prefix(4)).hex }
}

/// A sealed file's key, and who can open it.
package struct WrappedFileKey: Sendable, Packable {
    package enum Holder: String, Sendable, Packable {
        case keychain, passphrase
        case publicKey = "public-key"
    }

    package let holder: Holder
    fileprivate let bytes: [UInt8]

    fileprivate init(holder: Holder, bytes: [UInt8]) {
        self.holder = holder
        self.bytes = bytes
    }

    package init(_ key: Secret, passphrase: Secret) throws(KeychainError) {
        let lock = try Lock(key, under: UnlockSecret(.passphrase, passphrase), context: context("file key"))
        self.init(holder: .passphrase, bytes: lock.packed.exposed)
    }

    package init(_ key: Secret, to recipient: Recipient) throws(KeychainError) {
        var box = [UInt8](repeating: 0, count: key.count + crypto_box_sealbytes())
        guard key.withBytes({ crypto_box_seal(&box, key.start, UInt64($0.count), recipient.key) }) == 0 else {
            throw KeychainError(.parameter, "\(recipient) is not a usable public key")
        }
        self.init(holder: .publicKey, bytes: box)
    }

    package func unwrap(passphrase: Secret) throws(KeychainError) -> Secret {
        guard let lock = try? Lock(unpacking: Secret(bytes)) else { throw SealedFile.damaged }
        return try lock.open(with: UnlockSecret(.passphrase, passphrase), context: context("file key"))
    }

    package func pack(into packer: inout Packer) { packer.put(holder, bytes) }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        self.init(holder: try unpacker.take(), bytes: try unpacker.take())
    }
}

extension Keychain {
    package var recipient: Recipient { Recipient(key: keyPair.publicKey) }

    /// Wraps a file's key so that only this keychain can open it. Anyone can seal a file to the keychain's
    /// public key, but only the keychain itself can make this kind.
    package func wrap(fileKey: Secret) throws(KeychainError) -> WrappedFileKey {
        WrappedFileKey(
            holder: .keychain, bytes: try transferKey("files").seal(fileKey, context: context("file key")))
    }

    package func unwrap(_ wrapped: WrappedFileKey) throws(KeychainError) -> Secret {
        let key =
            wrapped.holder == .keychain
            ? transferKey("files").open(wrapped.bytes, context: context("file key")) : openBox(wrapped.bytes)
        guard let key else {
            throw KeychainError(
                .authenticationFailed, "the file was sealed for another keychain, or is damaged",
                hint: "open it on the gateway that it was meant for")
        }
        return key
    }

    private func transferKey(_ purpose: String) -> SealingKey {
        SealingKey(hashing: Secret(purpose.utf8), keyedBy: state.withLock { $0.keys.transfer.bytes })
    }

    private var keyPair: (publicKey: [UInt8], privateKey: Secret) {
        let seed = transferKey("x25519").bytes
        var publicKey = [UInt8](repeating: 0, count: crypto_box_publickeybytes())
        let privateKey = Secret(capacity: crypto_box_secretkeybytes()) { output in
            guard let start = output.baseAddress else { return 0 }
            return seed.withBytes { _ in crypto_box_seed_keypair(&publicKey, start, seed.start) } == 0
                ? output.count : 0
        }
        return (publicKey, privateKey)
    }

    private func openBox(_ box: [UInt8]) -> Secret? {
        guard box.count == SealingKey.size + crypto_box_sealbytes() else { return nil }
        let (publicKey, privateKey) = keyPair
        return try? Secret(capacity: SealingKey.size) { output throws(Malformed) in
            guard let start = output.baseAddress,
                privateKey.withBytes({ _ in
                    crypto_box_seal_open(start, box, UInt64(box.count), publicKey, privateKey.start)
                }) == 0
            else { throw Malformed() }
            return output.count
        }
    }
}
