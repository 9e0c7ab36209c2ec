import PKI

/// One demand of RFC 5280 or the Web PKI that OpenSSL does not make.
struct ProfileRule: Sendable {
    /// What is wrong, to follow the certificate's name in a sentence.
    let complaint: String
    /// Ordinary private PKIs break it, so it holds only in strict mode.
    var isStrict = false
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

    static let ofPaths: [ProfileRule] = [
        .constrainedNamesParse, .wildcardAvoidsExclusions, .issuerIsIdentified,
    ]

    func finding(for member: PathMember) -> Finding? {
        guard isBroken(member) else { return nil }
        return Finding(
            kind: .invalidChain, detail: "\(member.title) \(complaint)",
            fix: Self.reissue + (isStrict ? ", or turn off `strict`" : ""),
            certificate: member.certificate)
    }
}
