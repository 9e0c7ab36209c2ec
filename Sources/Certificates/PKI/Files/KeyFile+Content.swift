import COpenSSL
import Support

/// The side of a TLS connection that a certificate may vouch for.
package enum PeerRole: CaseIterable, Sendable {
    case server, client

    fileprivate var trustIdentifier: Int32 { self == .server ? X509_TRUST_SSL_SERVER : X509_TRUST_SSL_CLIENT }
}

extension KeyFile.Content {
    /// What a certificate or a PKCS#7 bundle holds. Nil for anything else.
    static func publicContents(of der: [UInt8]) -> [Self]? {
        Self(certificate: der).map { [$0] } ?? contents(ofBundle: der)
    }

    /// A certificate, with or without OpenSSL's trust settings after it.
    init?(certificate der: [UInt8]) {
        if let plain = Certificate(der: der) {
            self = .certificate(plain)
            return
        }
        guard let x509 = decodeDER(der, freeing: X509_free, with: { d2i_X509_AUX(nil, $0, $1) }) else {
            return nil
        }
        defer { X509_free(x509) }
        // Read again without the settings, which would otherwise sway every validation.
        guard let plain = Certificate(der: encodeDER { i2d_X509(x509, $0) }) else { return nil }
        let rejected = PeerRole.allCases.filter {
            X509_check_trust(x509, $0.trustIdentifier, 0) == X509_TRUST_REJECTED
        }
        self = .certificate(plain, distrustedFor: Set(rejected))
    }

    /// A public key, a signing request, an unencrypted private key, or a bare RSA public key (PKCS#1).
    init?(key der: [UInt8]) {
        if let key = PublicKey(der: der) {
            self = .publicKey(key)
        } else if let key = Self.key(ofRequest: der) {
            self = .request(key)
        } else if let decoded = decodeDER(
            der, freeing: EVP_PKEY_free, with: { d2i_AutoPrivateKey(nil, $0, $1) }),
            let key = try? PrivateKey(adopting: decoded)
        {
            self = .privateKey(key)
        } else if let key = decodeDER(
            der, freeing: EVP_PKEY_free, with: { d2i_PublicKey(EVP_PKEY_RSA, nil, $0, $1) })
        {
            defer { EVP_PKEY_free(key) }
            self = .publicKey(PublicKey(retaining: key))
        } else {
            return nil
        }
    }

    package var certificate: Certificate? {
        if case .certificate(let certificate, _) = self { certificate } else { nil }
    }

    package var isPrivateKey: Bool {
        switch self {
        case .privateKey, .unopenedKey: true
        case .certificate, .publicKey, .request, .otherBlock, .other: false
        }
    }

    /// What it is, as a message would name it.
    package var summary: String {
        switch self {
        case .certificate(let certificate, _): "the certificate \(certificate.subject)"
        case .privateKey, .unopenedKey: "a private key"
        case .publicKey: "a public key"
        case .request: "a signing request"
        case .otherBlock(let label): "a block labelled \(label.quoted)"
        case .other(let description): description
        }
    }

    private static func key(ofRequest der: [UInt8]) -> PublicKey? {
        guard let request = decodeDER(der, freeing: X509_REQ_free, with: { d2i_X509_REQ(nil, $0, $1) }) else {
            return nil
        }
        defer { X509_REQ_free(request) }
        return X509_REQ_get0_pubkey(request).map(PublicKey.init(retaining:))
    }

    private static func contents(ofBundle der: [UInt8]) -> [Self]? {
        let free: (OpaquePointer?) -> Void = { PKCS7_free(UnsafeMutablePointer($0)) }
        guard let bundle = decodeDER(der, freeing: free, with: { OpaquePointer(d2i_PKCS7(nil, $0, $1)) })
        else { return nil }
        defer { free(bundle) }
        let whole = UnsafePointer<PKCS7>(bundle).pointee
        guard OBJ_obj2nid(whole.type) == NID_pkcs7_signed, let signed = whole.d.sign?.pointee else {
            return nil
        }
        let certificates = stackElements(signed.cert).map {
            Self.certificate(Certificate(retaining: OpaquePointer($0)))
        }
        let lists = stackElements(signed.crl).map { _ in Self.other("a CRL") }
        return certificates + lists
    }
}

extension KeyFile.Entry {
    /// The warning for an entry that is of no use to whoever reads the file.
    package var passedOver: Problem {
        Problem(
            "passed over \(content.summary)", at: place, hint: "if it is not needed, take it out of the file")
    }
}
