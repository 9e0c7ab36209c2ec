import COpenSSL
import PKI
import Support

extension Certificate {
    /// How messages name the certificate: quoted, printable and of bounded length.
    var label: String {
        guard hasEmptySubject else { return subject.quoted }
        return (alternativeNames.first ?? "no name").quoted
    }

    var subjectName: OpaquePointer? { X509_get_subject_name(pointer) }
    var issuerName: OpaquePointer? { X509_get_issuer_name(pointer) }
    var hasEmptySubject: Bool { X509_NAME_entry_count(subjectName) == 0 }
    var extensions: Extensions { Extensions(X509_get0_extensions(pointer), of: self) }
    var isVersion1: Bool { X509_get_version(pointer) == X509_VERSION_1 }

    /// Whether its basic constraints say `CA:TRUE`.
    var assertsAuthority: Bool { has(flag: EXFLAG_CA) }

    /// Both ends count, so a certificate of one day lasts exactly 86,400 seconds.
    var lifetime: Duration { notAfter - notBefore + .seconds(1) }

    /// A certificate is still valid during its `notAfter` second.
    func isCurrent(at time: Timestamp) -> Bool { notBefore <= time && time.seconds <= notAfter.seconds }

    /// One of OpenSSL's `EXFLAG` summaries of the extensions.
    func has(flag: Int32) -> Bool { X509_get_extension_flags(pointer) & UInt32(flag) != 0 }

    /// A certificate without key usage allows every use.
    func allows(keyUsage: Int32) -> Bool { X509_get_key_usage(pointer) & UInt32(keyUsage) != 0 }

    /// The key without the SubjectPublicKeyInfo around it.
    var bareKey: [UInt8] { [UInt8](asn1: X509_get0_pubkey_bitstr(pointer)) }

    /// Whether both stand for one entity, as a root and its cross-signed form do.
    func hasSubjectAndKey(of other: Certificate) -> Bool {
        ASN1_STRING_cmp(X509_get0_pubkey_bitstr(pointer), X509_get0_pubkey_bitstr(other.pointer)) == 0
            && X509_NAME_cmp(subjectName, other.subjectName) == 0
    }

    /// Whether the key identifiers say that `issuer` holds the signing key; nil if either is absent.
    func identifiesKey(of issuer: Certificate) -> Bool? {
        guard let wanted = X509_get0_authority_key_id(pointer),
            let held = X509_get0_subject_key_id(issuer.pointer)
        else { return nil }
        return ASN1_OCTET_STRING_cmp(wanted, held) == 0
    }

    func isSigned(by issuer: Certificate) -> Bool {
        X509_get0_pubkey(issuer.pointer).map { X509_verify(pointer, $0) } == 1
    }

    var dnsNames: [String] {
        let names = extensions.decoded(NID_subject_alt_name) { GeneralName.all(in: OpaquePointer($0)) }
        return names?.compactMap(\.dns) ?? []
    }

    /// The subject's common names as written: not canonical, and not safe to print.
    var commonNames: [String] {
        (0..<X509_NAME_entry_count(subjectName)).compactMap { index in
            let entry = X509_NAME_get_entry(subjectName, index)
            guard OBJ_obj2nid(X509_NAME_ENTRY_get_object(entry)) == NID_commonName else { return nil }
            let text = encodeDER { ASN1_STRING_to_UTF8($0, X509_NAME_ENTRY_get_data(entry)) }
            return String(decoding: text, as: UTF8.self)
        }
    }

    /// Nil if the extension is absent or malformed.
    var nameConstraints: (permitted: [GeneralName], excluded: [GeneralName])? {
        func bases(_ subtrees: OpaquePointer?) -> [GeneralName] {
            stackElements(subtrees).compactMap {
                $0.load(as: GENERAL_SUBTREE.self).base.map(GeneralName.init)
            }
        }
        return extensions.decoded(NID_name_constraints) {
            let constraints = $0.load(as: NAME_CONSTRAINTS.self)
            return (bases(constraints.permittedSubtrees), bases(constraints.excludedSubtrees))
        }
    }

    /// The URLs at which the issuer's certificate is published.
    var issuerAddresses: [String] { accessAddresses(method: NID_ad_ca_issuers) }
    /// The URLs of the OCSP responders.
    var responderAddresses: [String] { accessAddresses(method: NID_ad_OCSP) }

    /// Whether it has the TLS feature `status_request` (RFC 7633). An unreadable list counts as having it.
    var mustStaple: Bool {
        let features = extensions.elements(of: NID_tlsfeature) {
            ASN1_INTEGER_get($0.assumingMemoryBound(to: ASN1_INTEGER.self))
        }
        return features?.contains(Int(TLSEXT_TYPE_status_request)) ?? extensions.contains(NID_tlsfeature)
    }

    private func accessAddresses(method: Int32) -> [String] {
        let addresses: [String]? = extensions.elements(of: NID_info_access) {
            let access = $0.load(as: ACCESS_DESCRIPTION.self)
            guard OBJ_obj2nid(access.method) == method, let location = access.location else { return nil }
            return GeneralName(location).webAddress
        }
        return addresses?.distinct ?? []
    }
}

/// Lends `body` a `STACK_OF(X509)`.
func withStack<Value>(of certificates: some Sequence<Certificate>, _ body: (OpaquePointer?) -> Value) -> Value
{
    let stack = OPENSSL_sk_new_null()
    defer { withExtendedLifetime(certificates) { OPENSSL_sk_free(stack) } }
    for certificate in certificates { OPENSSL_sk_push(stack, UnsafeRawPointer(certificate.pointer)) }
    return body(stack)
}
