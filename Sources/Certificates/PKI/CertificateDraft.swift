import Addresses
import COpenSSL
import Support

/// A certificate to be issued, with the extensions that strict clients insist on.
package struct CertificateDraft: Sendable {
    package enum Role: Sendable {
        /// `pathLength` limits how many further CAs may stand below it.
        case authority(pathLength: Int?)
        case server([HostName])
        case client
    }

    package var commonName: String
    package var role: Role
    package var key: PublicKey
    package var validity: ClosedRange<Timestamp>

    package init(commonName: String, role: Role, key: PublicKey, validity: ClosedRange<Timestamp>) {
        self.commonName = commonName
        self.role = role
        self.key = key
        self.validity = validity
    }

    package func signed(by issuer: Identity) throws(Problem) -> Certificate {
        try sign(with: issuer.signer, as: issuer.certificate)
    }

    package func selfSigned(with signer: any Signer) throws(Problem) -> Certificate {
        try sign(with: signer, as: nil)
    }

    /// `X509_sign` needs the private key itself, so the body is encoded, signed and then assembled here.
    private func sign(with signer: any Signer, as issuer: Certificate?) throws(Problem) -> Certificate {
        let method = try CertificateSignature(for: signer.publicKey.algorithm)
        let parts: (body: [UInt8], algorithm: [UInt8])
        do { parts = try encode(issuer: issuer, method: method) } catch {
            throw Problem("cannot make a certificate for \(commonName.quoted): \(error)")
        }
        let signature = try signer.sign(parts.body, using: method.scheme)
        let der = DER.signed(parts.body, algorithm: parts.algorithm, signature: signature)
        guard let certificate = Certificate(der: der) else {
            throw Problem("the certificate made for \(commonName.quoted) cannot be read back")
        }
        return certificate
    }

    private func encode(
        issuer: Certificate?, method: CertificateSignature
    ) throws(OpenSSLError) -> (body: [UInt8], algorithm: [UInt8]) {
        let x509: OpaquePointer = try require(X509_new())
        defer { X509_free(x509) }
        // The first byte keeps the number positive and always 16 bytes long.
        let serial = [0x40 | UInt8.random(in: 0..<0x40)] + [UInt8].random(count: 15)
        // X.509 caps a common name at 64 characters. Clients match on the alternative name.
        let name = String(commonName.suffix(64))
        try require(X509_set_version(x509, Int(X509_VERSION_3)))
        try require(ASN1_STRING_set(X509_get_serialNumber(x509), serial, Int32(serial.count)))
        try require(
            X509_NAME_add_entry_by_txt(X509_get_subject_name(x509), "CN", MBSTRING_UTF8, name, -1, -1, 0))
        try require(X509_set_issuer_name(x509, X509_get_subject_name(issuer?.pointer ?? x509)))
        _ = try require(ASN1_TIME_set(X509_getm_notBefore(x509), validity.lowerBound.seconds))
        _ = try require(ASN1_TIME_set(X509_getm_notAfter(x509), validity.upperBound.seconds))
        try setKey(of: x509)

        var context = X509V3_CTX()
        X509V3_set_ctx(&context, issuer?.pointer ?? x509, x509, nil, nil, 0)
        for (identifier, value) in extensions(hasIssuer: issuer != nil) {
            let made: OpaquePointer = try require(X509V3_EXT_nconf_nid(nil, &context, identifier, value))
            defer { X509_EXTENSION_free(made) }
            try require(X509_add_ext(x509, made, -1))
        }

        let algorithm = UnsafeMutablePointer(mutating: X509_get0_tbs_sigalg(x509))
        try require(X509_ALGOR_set0(algorithm, OBJ_nid2obj(method.identifier), method.parameterType, nil))
        return (encodeDER { i2d_re_X509_tbs(x509, $0) }, encodeDER { i2d_X509_ALGOR(algorithm, $0) })
    }

    /// `X509_set_pubkey` would encode the key and decode it again, which costs more than all the rest.
    private func setKey(of x509: OpaquePointer) throws(OpenSSLError) {
        let decoded = decodeDER(key.der, freeing: X509_PUBKEY_free) {
            ASN1_item_d2i_ex(nil, $0, $1, X509_PUBKEY_it(), keylessLibrary, nil)
        }
        let keyInfo: OpaquePointer = try require(decoded)
        defer { X509_PUBKEY_free(keyInfo) }
        try require(shim_copy_key_info(X509_get_X509_PUBKEY(x509), keyInfo))
    }

    private func extensions(hasIssuer: Bool) -> [(identifier: Int32, value: String)] {
        var identifiers = [(NID_subject_key_identifier, "hash")]
        if hasIssuer { identifiers.append((NID_authority_key_identifier, "keyid,issuer")) }
        let leaf = [
            (NID_basic_constraints, "critical,CA:FALSE"), (NID_key_usage, "critical,digitalSignature"),
        ]
        switch role {
        case .authority(let pathLength):
            return identifiers + [
                (NID_basic_constraints, "critical,CA:TRUE" + (pathLength.map { ",pathlen:\($0)" } ?? "")),
                (NID_key_usage, "critical,keyCertSign,cRLSign"),
            ]
        case .server(let hosts):
            let names = hosts.map { ($0.address == nil ? "DNS:" : "IP:") + $0.text }.joined(separator: ",")
            return identifiers + leaf + [(NID_ext_key_usage, "serverAuth"), (NID_subject_alt_name, names)]
        case .client:
            return identifiers + leaf + [(NID_ext_key_usage, "clientAuth")]
        }
    }
}

/// The signature algorithm that suits an issuer's key.
private struct CertificateSignature {
    let identifier: Int32
    let scheme: SignatureScheme

    init(for algorithm: KeyAlgorithm) throws(Problem) {
        switch algorithm {
        case .rsa:
            identifier = NID_sha256WithRSAEncryption
            scheme = SignatureScheme(digest: .sha256)
        case .ec(...256):
            identifier = NID_ecdsa_with_SHA256
            scheme = SignatureScheme(digest: .sha256)
        case .ec:
            identifier = NID_ecdsa_with_SHA384
            scheme = SignatureScheme(digest: .sha384)
        case .ed25519:
            identifier = NID_ED25519
            scheme = SignatureScheme(digest: nil)
        case .rsaPSS, .mlDSA, .other:
            throw Problem("a \(algorithm) key cannot sign certificates", hint: "use RSA, ECDSA or Ed25519")
        }
    }

    var parameterType: Int32 { identifier == NID_sha256WithRSAEncryption ? V_ASN1_NULL : V_ASN1_UNDEF }
}
