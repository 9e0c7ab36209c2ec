import COpenSSL
import PKI
import Support

/// A public key found in a file that someone wants to pin.
package struct PinnedKey: Sendable {
    package let pin: Pin
    /// Nil for a bare key or a signing request.
    package let certificate: Certificate?

    /// The keys of the certificates, signing requests and keys in a PEM or DER file: at least one.
    package static func all(in bytes: [UInt8], from file: FilePath) throws(Problem) -> [PinnedKey] {
        if let key = PublicKey(anyKeyOrRequest: bytes) { return [PinnedKey(key)] }
        let blocks = try PEMBlock.all(in: bytes, from: file)
        if blocks.isEmpty, let found = try? Certificate.all(in: bytes, from: file) {
            return found.map(PinnedKey.init)
        }
        var keys: [PinnedKey] = []
        for block in blocks {
            if let found = try? Certificate.all(in: block.der, from: file) {
                keys += found.map(PinnedKey.init)
            } else if let key = PublicKey(anyKeyOrRequest: block.der) {
                keys.append(PinnedKey(key))
            } else if ["CERTIFICATE", "REQUEST", "PUBLIC KEY"].contains(where: block.label.hasSuffix) {
                throw Problem(
                    "this \(block.label.lowercased().printable) cannot be read",
                    at: SourceLine(file: file, line: block.line),
                    hint: "get the file again from whoever made it")
            }
        }
        if keys.isEmpty, blocks.contains(where: { $0.label.hasSuffix("PRIVATE KEY") }) {
            throw Problem(
                "the file holds only an encrypted private key", at: SourceLine(file: file),
                hint: "give its public half: openssl pkey -in KEY -pubout")
        }
        if keys.isEmpty {
            throw Problem(
                "the file holds no certificate, public key or signing request", at: SourceLine(file: file),
                hint: "give a PEM or DER file")
        }
        // A key beside its own certificate adds nothing.
        let certified = Set(keys.filter { $0.certificate != nil }.map(\.pin))
        return keys.filter { $0.certificate != nil || !certified.contains($0.pin) }
    }

    private init(_ certificate: Certificate) {
        pin = certificate.pin
        self.certificate = certificate
    }

    private init(_ key: PublicKey) {
        pin = key.pin
        certificate = nil
    }
}

extension PublicKey {
    /// The public half of an unencrypted private key.
    static func ofPrivateKey(_ der: [UInt8]) -> PublicKey? {
        decoded(der) { d2i_AutoPrivateKey(nil, $0, $1) }
    }

    /// The key in a public key, a signing request, a private key or a bare RSA public key (PKCS #1).
    fileprivate convenience init?(anyKeyOrRequest der: [UInt8]) {
        guard der.first == 0x30,
            let key = PublicKey(der: der) ?? Self.ofRequest(der) ?? Self.ofPrivateKey(der)
                ?? Self.decoded(der, with: { d2i_PublicKey(EVP_PKEY_RSA, nil, $0, $1) })
        else { return nil }
        self.init(retaining: key.pointer)
    }

    private static func ofRequest(_ der: [UInt8]) -> PublicKey? {
        guard let request = decodeDER(der, freeing: X509_REQ_free, with: { d2i_X509_REQ(nil, $0, $1) }) else {
            return nil
        }
        defer {
            X509_REQ_free(request)
            ERR_clear_error()
        }
        return X509_REQ_get0_pubkey(request).map(PublicKey.init(retaining:))
    }

    private static func decoded(
        _ der: [UInt8], with decode: (UnsafeMutablePointer<UnsafePointer<UInt8>?>, Int) -> OpaquePointer?
    ) -> PublicKey? {
        guard let key = decodeDER(der, freeing: EVP_PKEY_free, with: decode) else { return nil }
        defer { EVP_PKEY_free(key) }
        return PublicKey(der: encodeDER { i2d_PUBKEY(key, $0) })
    }
}
