import PKI
import Support

/// One demand of RFC 5280 or the Web PKI that OpenSSL does not make.
struct ProfileRule: Sendable {
    /// What is wrong, to follow the certificate's name in a sentence.
    let complaint: String
    /// Whether the rule applies only in strict mode, because ordinary private PKIs break it.
    var isStrict = false
    /// Whether the rule applies only to a TLS server's chain.
    var isForServers = false
    let isBroken: @Sendable (PathMember) -> Bool

    static let reissue = "ask the origin's operator for a certificate without this fault"

    /// Rules whose outcome does not depend on the rest of the path.
    static let ofCertificates: [ProfileRule] = [
        .extensionsParse, .accessInformationParses, .authorityIdentifierIsWhole, .rootIdentifiesItself,
        .issuerIsAuthority, .authorityHasSubject, .onlyAuthoritiesSignCertificates,
        .nameConstraintsAreNotEmpty, .onlyAuthoritiesConstrainNames, .alternativeNameCriticality,
        .policyConstraintsAreCritical, .leafIsNotAuthority, .authorityHasKeyIdentifier, .namesAreHostNames,
        .constraintsAreHostNames,
    ]

    /// Rules that compare a certificate with its issuers.
    static let ofPaths: [ProfileRule] = [
        .constrainedNamesParse, .wildcardAvoidsExclusions, .issuerIsIdentified,
    ]

    func finding(for member: PathMember) -> Finding? {
        guard isBroken(member) else { return nil }
        return Finding(
            kind: .invalidChain, detail: "\(member.title) \(complaint)",
            fix: Self.reissue + (isStrict ? ", or \(SettingAdvice.loosening("strict: false"))" : ""),
            certificate: member.certificate)
    }
}
