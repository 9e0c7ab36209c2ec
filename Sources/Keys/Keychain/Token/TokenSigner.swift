import COpenSSL
import CP11Kit
import PKI
import Support

/// Hashes here and signs in the token, which is all that the simplest tokens can do.
struct TokenSigner: Signer {
    let publicKey: PublicKey
    let canUsePSS: Bool
    /// The token's serial number and label.
    let token: [UInt8]
    private let reference: TokenReference

    init(_ reference: TokenReference, publicKey: PublicKey) throws(KeychainError) {
        self.reference = reference
        self.publicKey = publicKey
        let found = try reference.withSession { session, name throws(KeychainError) in
            _ = try session.require(CKO_PRIVATE_KEY, name)
            return (canUsePSS: session.supports(CKM_RSA_PKCS_PSS), token: session.slot.token)
        }
        canUsePSS = found.canUsePSS
        token = found.token
    }

    /// Whether the token still has the key. For a key that logs in at each use, only whether the token is there.
    func isAvailable() -> Bool {
        guard reference.staysLoggedIn else { return (try? TokenURI(reference.uri).slot()) != nil }
        let key = try? reference.withSession { session, name throws(KeychainError) in
            try session.require(CKO_PRIVATE_KEY, name)
        }
        return key != nil
    }

    func sign(_ message: [UInt8], using scheme: SignatureScheme) throws(Problem) -> [UInt8] {
        try asProblem {
            guard let digest = scheme.digest else { return try signInToken(message, by: CKM_EDDSA, ()) }
            let hash = try Self.hash(message, with: digest)
            if case .ec = publicKey.algorithm {
                let pair = try signInToken(hash, by: CKM_ECDSA, ())
                // A token gives ECDSA's two numbers side by side, and TLS and X.509 want them in DER.
                let r = Array(pair.prefix(pair.count / 2))
                let s = Array(pair.suffix(pair.count / 2))
                return DER.sequence(DER.integer(r), DER.integer(s))
            }
            if scheme.usesPSS {
                return try signInToken(hash, by: CKM_RSA_PKCS_PSS, try pss(digest, saltSize: hash.count))
            }
            // TLS before 1.2 signs its two hashes bare, without a DigestInfo.
            if digest == .md5AndSHA1 { return try signInToken(hash, by: CKM_RSA_PKCS, ()) }
            let algorithm = DER.sequence(DER.object(OBJ_sn2nid(digest.rawValue)), DER.null)
            let digestInfo = DER.sequence(algorithm, DER.octetString(hash))
            return try signInToken(digestInfo, by: CKM_RSA_PKCS, ())
        }
    }

    private func pss(_ digest: SignatureScheme.Digest, saltSize: Int) throws(Problem)
        -> CK_RSA_PKCS_PSS_PARAMS
    {
        guard canUsePSS else {
            throw Problem(
                "the origin needs an RSA-PSS signature, as all of TLS 1.3 does, and the token cannot make one",
                hint: "use an EC key, or a token that has RSA-PSS")
        }
        let (hash, mask): (CK_MECHANISM_TYPE, CK_ULONG) =
            switch digest {
            case .sha256: (CKM_SHA256, CKG_MGF1_SHA256)
            case .sha384: (CKM_SHA384, CKG_MGF1_SHA384)
            case .sha512: (CKM_SHA512, CKG_MGF1_SHA512)
            case .sha1, .md5AndSHA1: throw Problem("RSA-PSS cannot be used with \(digest.rawValue)")
            }
        return CK_RSA_PKCS_PSS_PARAMS(hashAlg: hash, mgf: mask, sLen: CK_ULONG(saltSize))
    }

    private func signInToken(
        _ input: [UInt8], by mechanism: CK_MECHANISM_TYPE, _ parameters: some BitwiseCopyable
    )
        throws(KeychainError) -> [UInt8]
    {
        try reference.withSession { session, name throws(KeychainError) in
            let key = try session.require(CKO_PRIVATE_KEY, name)
            return try session.perform(.sign, on: input, with: key, by: mechanism, parameters).exposed
        }
    }

    private static func hash(_ message: [UInt8], with digest: SignatureScheme.Digest) throws(OpenSSLError)
        -> [UInt8]
    {
        var hash = [UInt8](repeating: 0, count: Int(EVP_MAX_MD_SIZE))
        var count = 0
        try require(EVP_Q_digest(nil, digest.rawValue, nil, message, message.count, &hash, &count))
        return Array(hash.prefix(count))
    }
}
