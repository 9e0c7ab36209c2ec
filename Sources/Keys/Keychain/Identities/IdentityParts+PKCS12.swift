import COpenSSL
import PKI
import Support

/// `PKCS12_parse` keeps one key and cannot say why it failed, so the bags are walked here.
extension IdentityParts {
    /// False if the bytes are not PKCS#12.
    mutating func addPKCS12(_ der: [UInt8], password ask: () throws(Problem) -> Secret) throws(Problem)
        -> Bool
    {
        let decoded = der.withUnsafeBufferPointer { bytes in
            var cursor = bytes.baseAddress
            return d2i_PKCS12(nil, &cursor, bytes.count)
        }
        guard let file = decoded else { return false }
        defer { PKCS12_free(file) }
        guard PKCS12_mac_present(file) == 1 else {
            // Nothing tells whether a password is needed, short of trying without one.
            if (try? addSafes(of: file, password: Secret([]))) == nil {
                try addSafes(of: file, password: try ask())
            }
            return true
        }
        try Self.requireSupportedMAC(in: file)
        let opens: (Secret?) -> Bool = {
            EncryptedKey.withPassword($0) { PKCS12_verify_mac(file, $0, $1) == 1 }
        }
        // Tools disagree on whether "no password" is an absent one or an empty one.
        let password: Secret? =
            if opens(nil) { nil } else if opens(Secret([])) { Secret([]) } else { try ask() }
        guard opens(password) else { throw EncryptedKey.wrongPassword }
        try addSafes(of: file, password: password)
        return true
    }

    private static let damaged = Problem(
        "the PKCS#12 file is damaged", hint: "get it again from whoever sent it")

    private static func requireSupportedMAC(in file: OpaquePointer) throws(Problem) {
        var algorithm: UnsafePointer<X509_ALGOR>?
        var rounds: UnsafePointer<ASN1_INTEGER>?
        PKCS12_get0_mac(nil, &algorithm, nil, &rounds, file)
        try EncryptedKey.requireBounded(rounds: rounds)
        _ = EncryptedKey.hasLegacyCiphers
        let name = EncryptedKey.name(of: algorithm?.pointee.algorithm)
        let digest = EVP_MD_fetch(nil, name, nil)
        defer { EVP_MD_free(digest) }
        let isBuiltIn = name == "PBMAC1" && OpenSSL_version_num() >= 0x3040_0000
        guard digest != nil || isBuiltIn else { throw EncryptedKey.unsupported(name) }
    }

    private mutating func addSafes(of file: OpaquePointer, password: Secret?) throws(Problem) {
        guard let safes = PKCS12_unpack_authsafes(file) else { throw Self.damaged }
        defer { shim_free_safes(safes) }
        for element in stackElements(safes) {
            let safe = element.assumingMemoryBound(to: PKCS7.self)
            let isEncrypted = OBJ_obj2nid(safe.pointee.type) == NID_pkcs7_encrypted
            if isEncrypted {
                try EncryptedKey.requireSupport(
                    for: safe.pointee.d.encrypted?.pointee.enc_data?.pointee.algorithm)
            }
            let bags = EncryptedKey.withPassword(password) {
                isEncrypted ? PKCS12_unpack_p7encdata(safe, $0, $1) : PKCS12_unpack_p7data(safe)
            }
            guard let bags else { throw isEncrypted ? EncryptedKey.wrongPassword : Self.damaged }
            defer { shim_free_bags(bags) }
            try addBags(bags, password: password)
        }
    }

    private mutating func addBags(_ bags: OpaquePointer?, password: Secret?) throws(Problem) {
        for bag in stackElements(bags).map(OpaquePointer.init) {
            switch PKCS12_SAFEBAG_get_nid(bag) {
            case NID_keyBag: add(try EncryptedKey.key(in: PKCS12_SAFEBAG_get0_p8inf(bag)))
            case NID_pkcs8ShroudedKeyBag:
                add(try EncryptedKey.open(PKCS12_SAFEBAG_get0_pkcs8(bag), password: password))
            case NID_safeContentsBag: try addBags(PKCS12_SAFEBAG_get0_safes(bag), password: password)
            case NID_certBag:
                guard let x509 = PKCS12_SAFEBAG_get1_cert(bag) else { throw Self.damaged }
                defer { X509_free(x509) }
                certificates.append(Certificate(retaining: x509))
            default: continue
            }
        }
    }
}
