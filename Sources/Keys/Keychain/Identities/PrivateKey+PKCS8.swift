import COpenSSL
import PKI

extension PrivateKey {
    /// From PKCS#8, or the older forms of RSA and EC keys.
    package static func decoding(_ der: Secret) -> PrivateKey? {
        defer { ERR_clear_error() }
        return der.withBytes { bytes in
            var cursor = bytes.baseAddress
            return d2i_AutoPrivateKey(nil, &cursor, bytes.count).flatMap { try? PrivateKey(adopting: $0) }
        }
    }

    package func pkcs8() throws(KeychainError) -> Secret {
        let info = EVP_PKEY2PKCS8(pointer)
        defer { PKCS8_PRIV_KEY_INFO_free(info) }
        let size = info == nil ? 0 : Int(i2d_PKCS8_PRIV_KEY_INFO(info, nil))
        guard size > 0 else {
            throw KeychainError(.parameter, "cannot encode the key: \(OpenSSLError.drainQueue())")
        }
        return Secret(capacity: size) { output in
            var cursor = output.baseAddress
            return max(0, Int(i2d_PKCS8_PRIV_KEY_INFO(info, &cursor)))
        }
    }
}
