import COpenSSL
import PKI
import Support

/// Items whose primary keys come from their contents.
extension Item {
    package init(certificate: Certificate, label: String) {
        let fields: [Field: String] = [
            .label: label, .certificateType: "x509", .issuer: certificate.issuer,
            .serialNumber: certificate.serialNumber,
        ]
        self.init(Attributes(.certificate, fields), value: Secret(certificate.der))
    }

    package init(privateKey key: PrivateKey, label: String) throws(KeychainError) {
        let type = key.publicKey.algorithm.description.prefix { $0 != " " }.lowercased()
        let size = String(EVP_PKEY_get_bits(key.publicKey.pointer))
        var attributes = Attributes(
            .key,
            [
                .label: label, .keyClass: "private", .keyType: type, .keySize: size, .effectiveKeySize: size,
                .applicationLabel: key.publicKey.pin.description,
            ])
        attributes.publicKey = key.publicKey.der
        attributes.isExportable = false
        self.init(attributes, value: try key.pkcs8())
    }

    package init(symmetricKey bytes: Secret, label: String) {
        let size = String(bytes.count * 8)
        let fields: [Field: String] = [
            .label: label, .applicationLabel: label, .keyClass: "symmetric", .keySize: size,
            .effectiveKeySize: size,
        ]
        self.init(Attributes(.key, fields), value: bytes)
    }

    /// The value as a file would hold it: PEM for certificates and private keys, else byte for byte.
    package var fileContents: [UInt8] {
        guard attributes.isDerived else { return value.exposed }
        let own = PEMBlock(
            label: attributes.publicKey == nil ? "CERTIFICATE" : "PRIVATE KEY", der: value.exposed)
        return Array((own.text + attributes.certificates.map(\.pem).joined()).utf8)
    }
}
