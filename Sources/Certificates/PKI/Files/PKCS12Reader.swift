import COpenSSL
import Support

/// Walks the bags of a PKCS#12 file, since `PKCS12_parse` keeps one key and cannot say why it failed.
struct PKCS12Reader {
    /// Tries a password, given as text and length. Nil if it is the wrong one.
    private typealias Attempt<Value> = (UnsafePointer<CChar>?, Int32) -> Value?

    private static let damaged = Problem(
        "the PKCS#12 file is damaged", hint: "get it again from whoever sent it")
    private static let needsPassword = Problem(
        "this PKCS#12 file has a password, and none can be given here",
        hint: "take its certificates out: openssl pkcs12 -legacy -nokeys -in FILE -out NEW.pem")

    private let place: SourceLine
    private let source: FilePassword.Source?
    /// The passwords to try before asking, the likeliest first.
    private var known: [FilePassword]
    /// What to ask for when none of the known passwords fits.
    private var nextUse = FilePassword.Use.store
    private var entries: [KeyFile.Entry] = []

    /// Nil if the bytes are not PKCS#12.
    static func entries(in der: [UInt8], at place: SourceLine, passwords: FilePassword.Source?)
        throws(Problem) -> [KeyFile.Entry]?
    {
        let decoded = der.withUnsafeBufferPointer { bytes in
            var cursor = bytes.baseAddress
            return d2i_PKCS12(nil, &cursor, bytes.count)
        }
        guard let store = decoded else { return nil }
        defer { PKCS12_free(store) }
        var reader = PKCS12Reader(place: place, source: passwords)
        if PKCS12_mac_present(store) == 1 { try reader.verifyMAC(of: store) }
        try reader.addSafes(of: store)
        return reader.entries
    }

    private init(place: SourceLine, source: FilePassword.Source?) {
        self.place = place
        self.source = source
        known = [FilePassword([])]
        if source == nil { known.append(FilePassword(JavaTrustStore.password.utf8)) }
    }

    /// Tools disagree on whether "no password" is an empty one or an absent one, so both are tried.
    private func withKnownPasswords<Value>(_ attempt: Attempt<Value>) -> Value? {
        for password in known {
            if let value = password.withCString(attempt) { return value }
        }
        return attempt(nil, 0)
    }

    private mutating func open<Value>(_ attempt: Attempt<Value>) throws(Problem) -> Value {
        if let value = withKnownPasswords(attempt) { return value }
        guard let source else { throw Self.needsPassword }
        known = try source(place.file, nextUse).spellings + known
        guard let value = withKnownPasswords(attempt) else { throw nextUse.wrongPassword }
        nextUse = .keyInStore
        return value
    }

    private mutating func verifyMAC(of store: OpaquePointer) throws(Problem) {
        var algorithm: UnsafePointer<X509_ALGOR>?
        var rounds: UnsafePointer<ASN1_INTEGER>?
        PKCS12_get0_mac(nil, &algorithm, nil, &rounds, store)
        try EncryptedKey.requireBounded(rounds: rounds)
        _ = EncryptedKey.hasLegacyCiphers
        let name = EncryptedKey.name(of: algorithm?.pointee.algorithm)
        let digest = EVP_MD_fetch(nil, name, nil)
        defer { EVP_MD_free(digest) }
        let isBuiltIn = name == "PBMAC1" && OpenSSL_version_num() >= 0x3040_0000
        guard digest != nil || isBuiltIn else { throw EncryptedKey.unsupported(name) }
        try open { PKCS12_verify_mac(store, $0, $1) == 1 ? () : nil }
        // The store itself needed no password, so any that is needed later is a key's.
        if nextUse == .store { nextUse = .key }
    }

    private mutating func addSafes(of store: OpaquePointer) throws(Problem) {
        guard let safes = PKCS12_unpack_authsafes(store) else { throw Self.damaged }
        defer { shim_free_safes(safes) }
        for element in stackElements(safes) {
            let bags = try bags(in: element.assumingMemoryBound(to: PKCS7.self))
            defer { shim_free_bags(bags) }
            try addBags(bags)
        }
    }

    private mutating func bags(in safe: UnsafeMutablePointer<PKCS7>) throws(Problem) -> OpaquePointer {
        guard OBJ_obj2nid(safe.pointee.type) == NID_pkcs7_encrypted else {
            guard let bags = PKCS12_unpack_p7data(safe) else { throw Self.damaged }
            return bags
        }
        try EncryptedKey.requireSupport(for: safe.pointee.d.encrypted?.pointee.enc_data?.pointee.algorithm)
        return try open { (text, length) -> OpaquePointer? in PKCS12_unpack_p7encdata(safe, text, length) }
    }

    private mutating func addBags(_ bags: OpaquePointer?) throws(Problem) {
        for bag in stackElements(bags).map(OpaquePointer.init) {
            if PKCS12_SAFEBAG_get_nid(bag) == NID_safeContentsBag {
                try addBags(PKCS12_SAFEBAG_get0_safes(bag))
                continue
            }
            let content = try content(of: bag)
            let name = PKCS12_get_friendlyname(bag)
            defer { shim_free(name) }
            entries.append(
                KeyFile.Entry(content: content, place: place, alias: name.map { String(cString: $0) }))
        }
    }

    private mutating func content(of bag: OpaquePointer) throws(Problem) -> KeyFile.Content {
        switch PKCS12_SAFEBAG_get_nid(bag) {
        case NID_keyBag:
            return .privateKey(try EncryptedKey.key(in: PKCS12_SAFEBAG_get0_p8inf(bag)))
        case NID_pkcs8ShroudedKeyBag:
            guard source != nil else { return .unopenedKey }
            let encrypted = PKCS12_SAFEBAG_get0_pkcs8(bag)
            try EncryptedKey.requireSupport(forKey: encrypted)
            let info = try open { (text, length) -> OpaquePointer? in PKCS8_decrypt(encrypted, text, length) }
            defer { PKCS8_PRIV_KEY_INFO_free(info) }
            return .privateKey(try EncryptedKey.key(in: info))
        case NID_certBag:
            guard let x509 = PKCS12_SAFEBAG_get1_cert(bag) else { throw Self.damaged }
            defer { X509_free(x509) }
            return .certificate(Certificate(retaining: x509))
        case NID_crlBag: return .other("a CRL")
        case NID_secretBag: return .other("a symmetric key or other secret")
        default: return .other("an entry of an unknown kind")
        }
    }
}
