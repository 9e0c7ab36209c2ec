import COpenSSL
import Support

/// A parameter set of the post-quantum signature ML-DSA (FIPS 204). The raw values are OpenSSL's names.
///
/// Keys are recognised by their object identifier, so that a library without ML-DSA can still say what it lacks.
package enum MLDSA: String, CaseIterable, Sendable {
    case level44 = "ML-DSA-44"
    case level65 = "ML-DSA-65"
    case level87 = "ML-DSA-87"

    /// It identifies both the key and the signature (RFC 9881).
    package var objectIdentifier: String {
        switch self {
        case .level44: "2.16.840.1.101.3.4.3.17"
        case .level65: "2.16.840.1.101.3.4.3.18"
        case .level87: "2.16.840.1.101.3.4.3.19"
        }
    }

    /// Why such a key cannot be used here. Nil if it can.
    package var obstacle: Problem? { obstacle(for: "an \(rawValue) key") }

    fileprivate func obstacle(for subject: String) -> Problem? {
        PostQuantum.isAvailable ? nil : PostQuantum.missing(for: subject)
    }

    /// From the DER of a public key, a signing request or an unencrypted PKCS#8 key.
    package init?(ofKeyIn der: [UInt8]) {
        if let key = decodeDER(der, freeing: X509_PUBKEY_free, with: { d2i_X509_PUBKEY(nil, $0, $1) }) {
            defer { X509_PUBKEY_free(key) }
            self.init(ofPublicKey: key)
        } else if let request = decodeDER(der, freeing: X509_REQ_free, with: { d2i_X509_REQ(nil, $0, $1) }) {
            defer { X509_REQ_free(request) }
            self.init(ofPublicKey: X509_REQ_get_X509_PUBKEY(request))
        } else if let info = decodeDER(
            der, freeing: PKCS8_PRIV_KEY_INFO_free, with: { d2i_PKCS8_PRIV_KEY_INFO(nil, $0, $1) })
        {
            defer { PKCS8_PRIV_KEY_INFO_free(info) }
            self.init(ofPrivateKey: info)
        } else {
            return nil
        }
    }

    /// From a `PKCS8_PRIV_KEY_INFO`.
    init?(ofPrivateKey info: OpaquePointer) {
        var object: OpaquePointer?
        PKCS8_pkey_get0(&object, nil, nil, nil, info)
        self.init(object: object)
    }

    /// From an `X509_PUBKEY`.
    fileprivate init?(ofPublicKey key: OpaquePointer) {
        var object: OpaquePointer?
        X509_PUBKEY_get0_param(&object, nil, nil, nil, key)
        self.init(object: object)
    }

    fileprivate init?(object: OpaquePointer?) {
        var text = [CChar](repeating: 0, count: 64)
        let asNumbers: Int32 = 1
        OBJ_obj2txt(&text, Int32(text.count), object, asNumbers)
        guard let found = Self.allCases.first(where: { strcmp($0.objectIdentifier, text) == 0 }) else {
            return nil
        }
        self = found
    }
}

extension Certificate {
    /// Why this library cannot use the certificate's key, if that is an ML-DSA key.
    package var keyObstacle: Problem? {
        guard let kind = MLDSA(ofPublicKey: X509_get_X509_PUBKEY(pointer)) else { return nil }
        return kind.obstacle(for: "the \(kind.rawValue) key of \(subject)")
    }

    /// Why this library cannot check the signature on the certificate, if that is an ML-DSA signature.
    package var signatureObstacle: Problem? {
        guard let kind = MLDSA(object: X509_get0_tbs_sigalg(pointer).pointee.algorithm) else { return nil }
        return kind.obstacle(for: "the \(kind.rawValue) signature on \(subject)")
    }
}
