import COpenSSL
import Support

/// Password-based encryption, as key files use it.
enum EncryptedKey {
    /// Banks still send RC2 and DES. The first use of this value loads those ciphers, so only a process that
    /// reads an encrypted file has them. PKCS#5 v1 finds its digest only if the default provider is loaded first.
    static let hasLegacyCiphers =
        OSSL_PROVIDER_try_load(nil, "default", 1) != nil && OSSL_PROVIDER_try_load(nil, "legacy", 1) != nil

    /// Opens an `X509_SIG`, which is how OpenSSL holds encrypted PKCS#8. Nil for a wrong password.
    static func open(_ encrypted: OpaquePointer?, password: FilePassword) throws(Problem) -> PrivateKey? {
        try requireSupport(forKey: encrypted)
        guard let info = password.withCString({ PKCS8_decrypt(encrypted, $0, $1) }) else { return nil }
        defer { PKCS8_PRIV_KEY_INFO_free(info) }
        return try key(in: info)
    }

    static func key(in info: OpaquePointer?) throws(Problem) -> PrivateKey {
        guard let info, let decoded = EVP_PKCS82PKEY(info), let key = try? PrivateKey(adopting: decoded)
        else {
            throw info.flatMap(MLDSA.init(ofPrivateKey:))?.obstacle
                ?? Problem("the private key is of an unknown kind", hint: "use RSA, ECDSA, Ed25519 or ML-DSA")
        }
        return key
    }

    /// Opens a key with a `DEK-Info` header. Nil for a wrong password.
    static func open(_ block: PEMBlock, password: FilePassword) throws(Problem) -> PrivateKey? {
        let header = block.headers.first { $0.hasPrefix("DEK-Info:") } ?? ""
        try requireCipher(named: header.dropFirst("DEK-Info:".count).prefix { $0 != "," }.trimmed)
        let text = Array(block.text.utf8)
        let decoded = text.withUnsafeBytes { bytes in
            let input = BIO_new_mem_buf(bytes.baseAddress, Int32(bytes.count))
            defer { BIO_free(input) }
            return password.withCString { terminated, _ in
                PEM_read_bio_PrivateKey(input, nil, nil, UnsafeMutablePointer(mutating: terminated))
            }
        }
        return decoded.flatMap { try? PrivateKey(adopting: $0) }
    }

    static func requireSupport(forKey encrypted: OpaquePointer?) throws(Problem) {
        var algorithm: UnsafePointer<X509_ALGOR>?
        X509_SIG_get0(encrypted, &algorithm, nil)
        try requireSupport(for: algorithm)
    }

    /// Call this before decrypting: there, a missing cipher looks the same as a wrong password.
    static func requireSupport(for algorithm: UnsafePointer<X509_ALGOR>?) throws(Problem) {
        guard let scheme = algorithm?.pointee else { return }
        if OBJ_obj2nid(scheme.algorithm) == NID_pbes2 {
            try requireSupport(forPBES2: scheme)
        } else {
            try requireSupport(forOlderScheme: scheme)
        }
    }

    /// In PKCS#12's own schemes and PBES1, the identifier itself says which cipher is used.
    private static func requireSupport(forOlderScheme scheme: X509_ALGOR) throws(Problem) {
        var cipher: Int32 = 0
        var digest: Int32 = 0
        guard EVP_PBE_find(EVP_PBE_TYPE_OUTER, OBJ_obj2nid(scheme.algorithm), &cipher, &digest, nil) == 1,
            let cipherName = OBJ_nid2sn(cipher)
        else { throw unsupported(name(of: scheme.algorithm)) }
        try requireCipher(named: String(cString: cipherName))
        let digestName = name(of: OBJ_nid2obj(digest))
        guard let found = EVP_MD_fetch(nil, digestName, nil) else { throw unsupported(digestName) }
        EVP_MD_free(found)
        let parameters = ASN1_TYPE_unpack_sequence(PBEPARAM_it(), scheme.parameter)?
            .assumingMemoryBound(to: PBEPARAM.self)
        defer { PBEPARAM_free(parameters) }
        try requireBounded(rounds: parameters?.pointee.iter)
    }

    private static func requireSupport(forPBES2 scheme: X509_ALGOR) throws(Problem) {
        let parameters = ASN1_TYPE_unpack_sequence(PBE2PARAM_it(), scheme.parameter)?
            .assumingMemoryBound(to: PBE2PARAM.self)
        defer { PBE2PARAM_free(parameters) }
        guard let encryption = parameters?.pointee.encryption,
            let derivation = parameters?.pointee.keyfunc?.pointee
        else { throw unsupported("a damaged PBES2") }
        try requireCipher(named: name(of: encryption.pointee.algorithm))
        guard OBJ_obj2nid(derivation.algorithm) == NID_id_pbkdf2 else { return }
        let costs = ASN1_TYPE_unpack_sequence(PBKDF2PARAM_it(), derivation.parameter)?
            .assumingMemoryBound(to: PBKDF2PARAM.self)
        defer { PBKDF2PARAM_free(costs) }
        try requireBounded(rounds: costs?.pointee.iter)
    }

    static func requireBounded(rounds: UnsafePointer<ASN1_INTEGER>?) throws(Problem) {
        guard let rounds, !(0...10_000_000).contains(ASN1_INTEGER_get(rounds)) else { return }
        throw Problem("the file asks for over ten million rounds of password hashing", hint: reexport)
    }

    static func name(of object: OpaquePointer?) -> String {
        var text = [CChar](repeating: 0, count: 128)
        OBJ_obj2txt(&text, Int32(text.count), object, 0)
        return String(decoding: text.prefix { $0 != 0 }.map(UInt8.init(bitPattern:)), as: UTF8.self)
    }

    static func unsupported(_ algorithm: String) -> Problem {
        Problem(
            "the file is protected with \(algorithm.quoted), which this system's OpenSSL does not have",
            hint: hasLegacyCiphers ? reexport : "install OpenSSL's legacy provider, or \(reexport)")
    }

    private static let reexport = "ask for the file again with AES-256 and the usual settings"

    private static func requireCipher(named name: String) throws(Problem) {
        _ = hasLegacyCiphers
        guard let cipher = EVP_CIPHER_fetch(nil, name, nil) else { throw unsupported(name) }
        EVP_CIPHER_free(cipher)
    }
}
