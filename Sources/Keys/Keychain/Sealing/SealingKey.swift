import COpenSSL
import CSodium
import PKI

/// An AES-256-GCM key. A sealed value is a random nonce, the ciphertext and the tag.
struct SealingKey: Sendable, Packable {
    static let size = 32
    private static let nonceSize = 12
    private static let tagSize = 16

    let bytes: Secret

    init() { bytes = Secret(randomCount: Self.size) }

    init?(_ bytes: Secret) {
        guard bytes.count == Self.size else { return nil }
        self.bytes = bytes
    }

    /// Derives a key with HMAC-SHA-256, which is fast, so `material` must already be unguessable.
    init(hashing material: Secret, keyedBy key: Secret) {
        bytes = Secret(capacity: Self.size) { output in
            var state = crypto_auth_hmacsha256_state()
            key.withBytes { _ = crypto_auth_hmacsha256_init(&state, key.start, $0.count) }
            material.withBytes { _ = crypto_auth_hmacsha256_update(&state, material.start, UInt64($0.count)) }
            if let start = output.baseAddress { crypto_auth_hmacsha256_final(&state, start) }
            withUnsafeMutableBytes(of: &state) { OPENSSL_cleanse($0.baseAddress, $0.count) }
            return Self.size
        }
    }

    func pack(into packer: inout Packer) { packer.put(bytes) }

    init(from unpacker: inout Unpacker) throws(Malformed) {
        guard let key = SealingKey(try unpacker.take()) else { throw Malformed() }
        self = key
    }

    /// The message's HMAC under this key.
    func tag(for message: some Packable) -> [UInt8] {
        SealingKey(hashing: message.packed, keyedBy: bytes).bytes.exposed
    }

    /// `context` says what the value is and where it belongs. The value opens only with the same context.
    func seal(_ plain: Secret, context: [UInt8]) throws(KeychainError) -> [UInt8] {
        let nonce = [UInt8].random(count: Self.nonceSize)
        var body = [UInt8](repeating: 0, count: plain.count)
        var tag = [UInt8](repeating: 0, count: Self.tagSize)
        let succeeded = withCipher(encrypting: true, nonce: nonce, context: context) { cipher in
            var count: Int32 = 0
            let isEncrypted = plain.withBytes {
                $0.isEmpty || EVP_CipherUpdate(cipher, &body, &count, $0.baseAddress, Int32($0.count)) == 1
            }
            return isEncrypted && EVP_CipherFinal_ex(cipher, &tag, &count) == 1
                && EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, Int32(Self.tagSize), &tag) == 1
        }
        guard succeeded else { throw KeychainError(.notAvailable, "OpenSSL cannot encrypt with AES-256-GCM") }
        return nonce + body + tag
    }

    /// Nil for another key, another context, or any change to the bytes.
    func open(_ sealed: [UInt8], context: [UInt8]) -> Secret? {
        guard sealed.count >= Self.nonceSize + Self.tagSize else { return nil }
        let body = Array(sealed.dropFirst(Self.nonceSize).dropLast(Self.tagSize))
        var tag = Array(sealed.suffix(Self.tagSize))
        var succeeded = false
        let plain = Secret(capacity: body.count) { output in
            let nonce = Array(sealed.prefix(Self.nonceSize))
            succeeded = withCipher(encrypting: false, nonce: nonce, context: context) { cipher in
                var count: Int32 = 0
                let isDecrypted =
                    body.isEmpty
                    || EVP_CipherUpdate(cipher, output.baseAddress, &count, body, Int32(body.count)) == 1
                return isDecrypted
                    && EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_SET_TAG, Int32(Self.tagSize), &tag) == 1
                    && EVP_CipherFinal_ex(cipher, &tag, &count) == 1
            }
            return body.count
        }
        return succeeded ? plain : nil
    }

    func open<Value: Packable>(_ sealed: [UInt8], context: [UInt8], as: Value.Type) -> Value? {
        open(sealed, context: context).flatMap { try? Value(unpacking: $0) }
    }

    private func withCipher(
        encrypting: Bool, nonce: [UInt8], context: [UInt8], _ body: (OpaquePointer) -> Bool
    ) -> Bool {
        guard let cipher = EVP_CIPHER_CTX_new() else { return false }
        defer {
            EVP_CIPHER_CTX_free(cipher)
            ERR_clear_error()
        }
        var count: Int32 = 0
        let status = bytes.withBytes {
            EVP_CipherInit_ex(cipher, EVP_aes_256_gcm(), nil, $0.baseAddress, nonce, encrypting ? 1 : 0)
        }
        // With no output buffer, OpenSSL takes the bytes as associated data.
        guard status == 1, EVP_CipherUpdate(cipher, nil, &count, context, Int32(context.count)) == 1 else {
            return false
        }
        return body(cipher)
    }
}

/// The associated data of a sealed value: what the value is, followed by whatever it is bound to.
func context(_ purpose: String, _ bindings: [UInt8]...) -> [UInt8] {
    Array("pingate \(purpose)\0".utf8) + bindings.joined()
}
