import COpenSSL
import PKI
import Support

/// The subject and the alternative names of a certificate, or of a request for one.
struct CertifiedNames {
    private let subject: String
    /// The values of each type of attribute in the subject, by the type's NID.
    private var attributes: [Int32: Set<String>] = [:]
    /// As OpenSSL prints them, such as `DNS:api.example`, with host names in lower case.
    private let alternatives: Set<String>

    init(in certificate: Certificate) {
        self.init(
            subject: X509_get_subject_name(certificate.pointer),
            extensions: X509_get0_extensions(certificate.pointer))
    }

    init(inRequest request: OpaquePointer) {
        let extensions = X509_REQ_get_extensions(request)
        defer {
            for element in stackElements(extensions) { X509_EXTENSION_free(OpaquePointer(element)) }
            OPENSSL_sk_free(extensions)
        }
        self.init(subject: X509_REQ_get_subject_name(request), extensions: extensions)
    }

    private init(subject name: OpaquePointer?, extensions: OpaquePointer?) {
        let names = OpaquePointer(X509V3_get_d2i(extensions, NID_subject_alt_name, nil, nil))
        defer { GENERAL_NAMES_free(names) }
        let printed = stackElements(names).map { element in
            printedText { GENERAL_NAME_print($0, element.assumingMemoryBound(to: GENERAL_NAME.self)) }
        }
        alternatives = Set(printed.map { $0.hasPrefix("DNS:") ? "DNS:" + $0.dropFirst(4).lowercased() : $0 })
        subject = distinguishedName(name)
        for index in 0..<X509_NAME_entry_count(name) {
            let entry = X509_NAME_get_entry(name, index)
            let value = printedText {
                ASN1_STRING_print_ex($0, X509_NAME_ENTRY_get_data(entry), UInt(ASN1_STRFLGS_UTF8_CONVERT))
            }
            attributes[OBJ_obj2nid(X509_NAME_ENTRY_get_object(entry)), default: []].insert(value)
        }
    }

    /// An issuer may add names, and may drop parts of the subject other than the common name, as Vault does.
    /// It may not drop an alternative name, or give a part of the subject another value.
    func require(_ requested: CertifiedNames) throws(Problem) {
        let hint = "have the issuer keep the request's names, or set `subject` and `names` under `renew`"
        let kept = requested.attributes.filter { attributes[$0.key] != nil }
        let isUnchanged = kept.allSatisfy { attributes[$0.key]?.isDisjoint(with: $0.value) == false }
        let lostCommonName = requested.attributes[NID_commonName] != nil && kept[NID_commonName] == nil
        let lostEverything = kept.isEmpty && requested.alternatives.isEmpty
        guard isUnchanged, !lostCommonName, !lostEverything else {
            throw Problem(
                "the new certificate is for \(subject.quoted), not \(requested.subject.quoted)", hint: hint)
        }
        if let missing = requested.alternatives.subtracting(alternatives).min() {
            throw Problem("the new certificate lacks the name \(missing.quoted)", hint: hint)
        }
    }
}
