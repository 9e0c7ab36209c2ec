import COpenSSL

extension PublicKey {
    /// The one digest that an RSA-PSS key allows, if it names one.
    package var requiredDigest: SignatureScheme.Digest? {
        guard case .rsaPSS = algorithm else { return nil }
        defer { ERR_clear_error() }
        let isMandatory: Int32 = 2
        var number: Int32 = 0
        guard EVP_PKEY_get_default_digest_nid(pointer, &number) == isMandatory else { return nil }
        return SignatureScheme.Digest.allCases.first { OBJ_sn2nid($0.rawValue) == number }
    }

    /// How this key signs where the peer has no say.
    package var usualScheme: SignatureScheme {
        switch algorithm {
        case .rsa, .ec(...256): SignatureScheme(digest: .sha256)
        case .rsaPSS: SignatureScheme(digest: requiredDigest ?? .sha256, usesPSS: true)
        case .ec: SignatureScheme(digest: .sha384)
        case .ed25519, .mlDSA, .other: SignatureScheme(digest: nil)
        }
    }

    /// Whether the private half made `signature` over `message`, under `usualScheme`.
    package func verifies(_ signature: [UInt8], of message: [UInt8]) -> Bool {
        verifies(signature, of: message, hashedBy: usualScheme.digest)
    }

    package func verifies(_ signature: [UInt8], of message: [UInt8], hashedBy digest: SignatureScheme.Digest?)
        -> Bool
    {
        let context = EVP_MD_CTX_new()
        defer {
            EVP_MD_CTX_free(context)
            ERR_clear_error()
        }
        return EVP_DigestVerifyInit_ex(context, nil, digest?.rawValue, nil, nil, pointer, nil)
            == 1
            && EVP_DigestVerify(context, signature, signature.count, message, message.count) == 1
    }
}
