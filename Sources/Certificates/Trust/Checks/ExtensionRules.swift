import COpenSSL
import PKI

extension ProfileRule {
    /// A restriction that cannot be read cannot be obeyed.
    static let extensionsParse = ProfileRule(complaint: "has a malformed or repeated extension") {
        $0.certificate.has(flag: EXFLAG_INVALID)
    }

    /// A damaged extension would hide the OCSP responder.
    static let accessInformationParses = ProfileRule(complaint: "has malformed authority information access")
    {
        let extensions = $0.certificate.extensions
        return extensions.contains(NID_info_access)
            && extensions.decoded(NID_info_access) { _ in true } == nil
    }

    /// RFC 5280, appendix A.2: an issuer's name and serial number come together or not at all.
    static let authorityIdentifierIsWhole = ProfileRule(
        complaint: "has an incomplete authority key identifier"
    ) {
        let isIncomplete = $0.certificate.extensions.decoded(NID_authority_key_identifier) {
            let fields = $0.load(as: AUTHORITY_KEYID.self)
            return (fields.issuer == nil) != (fields.serial == nil)
                || (fields.keyid == nil && fields.issuer == nil)
        }
        return isIncomplete == true
    }

    /// RFC 5280, 4.2.1.1. A certificate that links a CA's old and new keys rightly names another key.
    static let rootIdentifiesItself = ProfileRule(
        complaint: "is self-signed, but its authority key identifier names another key"
    ) {
        let root = $0.certificate
        return root.isSelfIssued && root.identifiesKey(of: root) == false && root.isSigned(by: root)
    }

    /// RFC 5280, 4.2.1.9. A version 1 certificate has no extensions, and may be an anchor all the same.
    static let issuerIsAuthority = ProfileRule(
        complaint: "has issued a certificate, but its basic constraints do not say CA:TRUE"
    ) { !$0.isLeaf && !$0.certificate.assertsAuthority && !($0.isAnchor && $0.certificate.isVersion1) }

    /// RFC 5280, 4.1.2.6: paths and CRLs find a CA by its name.
    static let authorityHasSubject = ProfileRule(complaint: "is a CA with an empty subject") {
        !$0.isLeaf && $0.certificate.hasEmptySubject
    }

    /// RFC 5280, 4.2.1.9: software that looks only at key usage would take such a certificate for a CA.
    /// Here it can issue nothing, and common tools give self-signed servers this usage.
    static let onlyAuthoritiesSignCertificates = ProfileRule(
        complaint: "has the key usage keyCertSign, but is not a CA", isStrict: true
    ) {
        let certificate = $0.certificate
        return !certificate.assertsAuthority && certificate.has(flag: EXFLAG_KUSAGE)
            && certificate.allows(keyUsage: KU_KEY_CERT_SIGN)
    }

    /// RFC 5280, 4.2.1.11: other software may ignore policy constraints that are not critical.
    static let policyConstraintsAreCritical = ProfileRule(
        complaint: "has policy constraints that are not marked critical", isForServers: true
    ) {
        let extensions = $0.certificate.extensions
        return extensions.contains(NID_policy_constraints) && !extensions.isCritical(NID_policy_constraints)
    }

    /// A key that faces the network should not be able to issue. `openssl req -x509` makes such certificates.
    static let leafIsNotAuthority = ProfileRule(
        complaint: "is a CA certificate, used as a server's", isStrict: true, isForServers: true
    ) { $0.isLeaf && $0.certificate.assertsAuthority }

    /// RFC 5280, 4.2.1.2. Some old roots lack the identifier, and version 1 has no place for it.
    static let authorityHasKeyIdentifier = ProfileRule(
        complaint: "is a CA without a subject key identifier", isStrict: true
    ) {
        !$0.isLeaf && !$0.certificate.isVersion1
            && !$0.certificate.extensions.contains(NID_subject_key_identifier)
    }

    /// RFC 5280, 4.2.1.1. A version 1 issuer has no key identifier to be named by.
    static let issuerIsIdentified = ProfileRule(complaint: "has no authority key identifier", isStrict: true)
    {
        $0.issuers.first?.isVersion1 == false && X509_get0_authority_key_id($0.certificate.pointer) == nil
    }
}
