import COpenSSL
import Support

/// A private key in this process's memory.
package final class PrivateKey: Signer {
    /// An `EVP_PKEY`, which nothing changes, valid while this object lives.
    package nonisolated(unsafe) let pointer: OpaquePointer
    package let publicKey: PublicKey

    package init(adopting owned: OpaquePointer) throws(OpenSSLError) {
        // Through DER, so that the public key's object does not keep the private half alive.
        guard let publicKey = PublicKey(der: encodeDER { i2d_PUBKEY(owned, $0) }) else {
            EVP_PKEY_free(owned)
            throw .drainQueue()
        }
        pointer = owned
        self.publicKey = publicKey
    }

    package convenience init(generating algorithm: KeyAlgorithm) throws(OpenSSLError) {
        let key: OpaquePointer? =
            switch algorithm {
            case .rsa(let bits): shim_generate_rsa(UInt32(clamping: bits))
            case .ec(let bits): shim_generate_ec("P-\(bits)")
            case .ed25519: shim_generate_named("ED25519")
            case .mlDSA(let kind): shim_generate_named(kind.rawValue)
            case .rsaPSS, .other: nil
            }
        try self.init(adopting: try require(key))
    }

    deinit { EVP_PKEY_free(pointer) }

    package func sign(_ message: [UInt8], using scheme: SignatureScheme) throws(Problem) -> [UInt8] {
        let context = EVP_MD_CTX_new()
        defer { EVP_MD_CTX_free(context) }
        var operation: OpaquePointer?
        var length = Int(EVP_PKEY_get_size(pointer))
        var signature = [UInt8](repeating: 0, count: length)
        do {
            try require(
                EVP_DigestSignInit_ex(context, &operation, scheme.digest?.rawValue, nil, nil, pointer, nil))
            if scheme.usesPSS {
                try require(EVP_PKEY_CTX_set_rsa_padding(operation, RSA_PKCS1_PSS_PADDING))
                try require(EVP_PKEY_CTX_set_rsa_pss_saltlen(operation, RSA_PSS_SALTLEN_DIGEST))
            }
            try require(EVP_DigestSign(context, &signature, &length, message, message.count))
        } catch {
            throw Problem("the \(publicKey.algorithm) key could not sign: \(error)")
        }
        return Array(signature.prefix(length))
    }
}
