import COpenSSL
import CP11Kit
import PKI
import Support

/// A lock's key, encrypted with RSA-OAEP to a key that never leaves a token. Every kind of token has
/// RSA, and SHA-1 is the only OAEP hash that all of them take; OAEP does not rest on its collisions.
enum TokenKey {
    /// Makes the token's key pair too, if it is not there yet.
    static func encryptNewKey(to secret: UnlockSecret) throws(KeychainError) -> [UInt8] {
        let publicKey = try withSession(for: secret) { session, name throws(KeychainError) in
            if let existing = try session.find(CKO_PUBLIC_KEY, name) {
                return try session.publicKey(in: existing)
            }
            return try session.generate(.rsa(bits: 2048), named: name, for: CKA_DECRYPT)
        }
        guard case .rsa(2048...) = publicKey.algorithm else {
            throw KeychainError(
                .parameter, "the token's key is \(publicKey.algorithm), and a lock needs RSA 2048 or more",
                hint: "name another object= in the URI; it will be made")
        }
        let operation = EVP_PKEY_CTX_new_from_pkey(nil, publicKey.pointer, nil)
        defer { EVP_PKEY_CTX_free(operation) }
        var encrypted = [UInt8](repeating: 0, count: 2048)
        var count = encrypted.count
        try failing(as: .notAvailable) {
            try require(EVP_PKEY_encrypt_init(operation))
            try require(EVP_PKEY_CTX_set_rsa_padding(operation, RSA_PKCS1_OAEP_PADDING))
            try require(
                Secret(randomCount: SealingKey.size).withBytes {
                    EVP_PKEY_encrypt(operation, &encrypted, &count, $0.baseAddress, $0.count)
                })
        }
        return Array(encrypted.prefix(count))
    }

    static func decrypt(_ encrypted: [UInt8], with secret: UnlockSecret) throws(KeychainError) -> Secret {
        try withSession(for: secret) { session, name throws(KeychainError) in
            var padding = CK_RSA_PKCS_OAEP_PARAMS()
            padding.hashAlg = CKM_SHA_1
            padding.mgf = CKG_MGF1_SHA1
            padding.source = CKZ_DATA_SPECIFIED
            let privateKey = try session.require(CKO_PRIVATE_KEY, name)
            let key = try session.perform(
                .decrypt, on: encrypted, with: privateKey, by: CKM_RSA_PKCS_OAEP, padding)
            guard key.count == SealingKey.size else {
                throw KeychainError(.authenticationFailed, "the token is the wrong one")
            }
            return key
        }
    }

    private static func withSession<Value: Sendable>(
        for secret: UnlockSecret, _ body: (TokenSession, TokenTemplate) throws(KeychainError) -> Value
    ) throws(KeychainError) -> Value {
        let uri = try TokenURI(secret.token ?? "")
        var name = uri.keyTemplate
        if name[CKA_ID] == nil { name[CKA_LABEL] = name[CKA_LABEL] ?? Array("pingate-lock".utf8) }
        return try TokenSession.run(in: try uri.slot(), pin: secret.value, stayingLoggedIn: false) {
            session throws(KeychainError) in try body(session, name)
        }
    }
}
