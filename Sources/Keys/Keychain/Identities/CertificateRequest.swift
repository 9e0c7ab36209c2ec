import Addresses
import COpenSSL
import PKI
import Support

/// What a PKCS#10 request asks for. The keychain builds the request itself, so that nobody can have
/// bytes of their own choosing signed this way.
package struct CertificateRequest: Sendable, Packable {
    private typealias SubjectPart = (type: String, value: String)

    /// `CN=payments,O=Acme` as RFC 4514 orders it, or `/O=Acme/CN=payments`. Nil keeps the current subject.
    package let subject: String?
    /// DNS names, addresses, URIs and mail addresses.
    package let alternativeNames: [String]

    package init(subject: String?, alternativeNames: [String]) {
        self.subject = subject
        self.alternativeNames = alternativeNames
    }

    package func pack(into packer: inout Packer) { packer.put(subject, alternativeNames) }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        self.init(subject: try unpacker.take(), alternativeNames: try unpacker.take())
    }

    /// The request in DER. A renewal that names nothing asks again for the names in `current`.
    func signed(by signer: any Signer, name: String, renewing current: Certificate?) throws -> [UInt8] {
        let request: OpaquePointer = try require(X509_REQ_new())
        defer { X509_REQ_free(request) }
        try require(X509_REQ_set_pubkey(request, signer.publicKey.pointer))
        if subject == nil, let current {
            try require(X509_REQ_set_subject_name(request, X509_get_subject_name(current.pointer)))
        } else {
            let parts = try subject.map(Self.parts) ?? [("CN", name)]
            for part in parts { try Self.add(part, toSubjectOf: request) }
        }
        let namesNothing = subject == nil && alternativeNames.isEmpty
        try addAlternativeNames(to: request, copying: namesNothing ? current : nil)

        let body = encodeDER { i2d_re_X509_REQ_tbs(request, $0) }
        let signature = try signer.sign(body, using: signer.publicKey.usualScheme)
        return DER.signed(
            body, algorithm: Self.signatureAlgorithm(for: signer.publicKey), signature: signature)
    }

    /// The AlgorithmIdentifier of the key's usual scheme.
    private static func signatureAlgorithm(for key: PublicKey) -> [UInt8] {
        switch key.algorithm {
        case .rsa: DER.sequence(DER.object(NID_sha256WithRSAEncryption), DER.null)
        case .rsaPSS: DER.pssAlgorithm(key.usualScheme.digest ?? .sha256)
        case .ec(...256): DER.sequence(DER.object(NID_ecdsa_with_SHA256))
        case .ec: DER.sequence(DER.object(NID_ecdsa_with_SHA384))
        case .mlDSA(let kind): DER.sequence(DER.object(OBJ_txt2nid(kind.objectIdentifier)))
        case .ed25519, .other: DER.sequence(DER.object(NID_ED25519))
        }
    }

    private static func add(_ part: SubjectPart, toSubjectOf request: OpaquePointer) throws(Problem) {
        let subject = X509_REQ_get_subject_name(request)
        guard X509_NAME_add_entry_by_txt(subject, part.type, MBSTRING_UTF8, part.value, -1, -1, 0) == 1 else {
            let written = "\(part.type)=\(part.value)"
            throw Problem(
                "the subject cannot hold \(written.quoted): \(OpenSSLError.drainQueue())", hint: subjectHint)
        }
    }

    private static func type(ofAlternativeName text: String) -> Int32 {
        if (try? HostName(parsing: text))?.address != nil { return GEN_IPADD }
        if text.contains(":") { return GEN_URI }
        return text.contains("@") ? GEN_EMAIL : GEN_DNS
    }

    private func addAlternativeNames(to request: OpaquePointer, copying current: Certificate?) throws {
        var names = current.flatMap {
            OpaquePointer(X509_get_ext_d2i($0.pointer, NID_subject_alt_name, nil, nil))
        }
        defer { GENERAL_NAMES_free(names) }
        for text in alternativeNames {
            guard !text.isEmpty, text.utf8.allSatisfy({ $0 > 0x20 && $0 < 0x7F }) else {
                throw Problem(
                    "\(text.quoted) cannot be an alternative name", hint: "use ASCII, without spaces")
            }
            let type = Self.type(ofAlternativeName: text)
            names = try require(names ?? GENERAL_NAMES_new())
            try require(OPENSSL_sk_push(names, try require(a2i_GENERAL_NAME(nil, nil, nil, type, text, 0))))
        }
        if let names { try require(shim_request_alternative_names(request, names)) }
    }

    private static let subjectHint = "write it as in --subject 'CN=payments,O=Acme\\, Inc.,C=GB'"

    /// A subject's parts in the order of the encoding, which is the reverse of RFC 4514's. A backslash escapes
    /// the character after it.
    private static func parts(of subject: String) throws(Problem) -> [SubjectPart] {
        let separator: Character = subject.hasPrefix("/") ? "/" : ","
        var pieces = [""]
        var isEscaped = false
        for character in subject.dropFirst(separator == "/" ? 1 : 0) {
            if character == separator, !isEscaped {
                pieces.append("")
            } else if character != "\\" || isEscaped {
                pieces[pieces.count - 1].append(character)
            }
            isEscaped = character == "\\" && !isEscaped
        }
        return try (separator == "/" ? pieces : pieces.reversed()).map { piece throws(Problem) in
            let halves = piece.split(separator: "=", maxSplits: 1).map(\.trimmed)
            guard halves.count == 2 else {
                throw Problem("\(piece.quoted) in the subject is not TYPE=VALUE", hint: subjectHint)
            }
            return (halves[0], halves[1])
        }
    }
}

extension Keychain {
    /// Signs with the key that awaits a certificate, or else with the one in use.
    package func sign(_ request: CertificateRequest, asIdentity name: String, for access: Access)
        throws(KeychainError) -> [UInt8]
    {
        let held = try items(matching: Query(.identity, [.label: name]), for: access)
        let opened = try signer(
            .identity(name), held.contains { $0.stage == .pending } ? .pending : .current, for: access)
        let current = held.first { $0.stage == .current }?.certificates.first
        return try failing(as: .parameter) {
            try request.signed(by: opened.signer, name: name, renewing: current)
        }
    }
}
