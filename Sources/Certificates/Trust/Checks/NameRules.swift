import COpenSSL
import PKI
import Support

extension ProfileRule {
    /// RFC 5280, 4.2.1.10: the issuer meant to constrain something, and nobody can tell what.
    static let nameConstraintsAreNotEmpty = ProfileRule(complaint: "has empty name constraints") {
        $0.certificate.nameConstraints.map { $0.permitted.isEmpty && $0.excluded.isEmpty } == true
    }

    /// RFC 5280, 4.2.1.10: name constraints bind only what a certificate issues, so a leaf's would be ignored.
    static let onlyAuthoritiesConstrainNames = ProfileRule(complaint: "has name constraints, but is not a CA")
    {
        !$0.certificate.assertsAuthority && $0.certificate.extensions.contains(NID_name_constraints)
    }

    /// RFC 5280, 4.2.1.6, and the Baseline Requirements, 7.1.2.7.12. The names are checked either way.
    static let alternativeNameCriticality = ProfileRule(
        complaint: "must mark its subject alternative name critical if its subject is empty, and only then",
        isStrict: true, isForServers: true
    ) {
        $0.isLeaf
            && $0.certificate.extensions.isCritical(NID_subject_alt_name) != $0.certificate.hasEmptySubject
    }

    /// Name constraints compare suffixes, which a malformed name could get past.
    static let constrainedNamesParse = ProfileRule(
        complaint: "has a malformed DNS name, to which the name constraints above it cannot be applied"
    ) { member in
        member.issuers.contains { $0.extensions.contains(NID_name_constraints) }
            && !member.certificate.dnsNames.allSatisfy {
                isDNSName($0.withoutWildcard, allowingUnderscore: true)
            }
    }

    /// `*.example.com` is not below the excluded `pay.example.com`, yet it is valid for that host.
    static let wildcardAvoidsExclusions = ProfileRule(
        complaint: "has a wildcard covering a name that a CA above it is forbidden to certify"
    ) { member in
        guard member.isLeaf else { return false }
        let excluded = member.issuers.flatMap { $0.nameConstraints?.excluded.compactMap(\.dns) ?? [] }
        // For each excluded host, the wildcard that would cover it.
        let wildcards = Set(
            excluded.filter { !$0.hasPrefix(".") }.map { "*" + $0.lowercased().drop { $0 != "." } })
        return !wildcards.isEmpty
            && member.certificate.dnsNames.contains { wildcards.contains($0.lowercased()) }
    }

    /// RFC 5280, 4.2.1.6. Private networks often have underscores in their names.
    static let namesAreHostNames = ProfileRule(
        complaint: "has a DNS name that is not made of letters, digits and hyphens", isStrict: true
    ) { $0.isLeaf && !$0.certificate.dnsNames.allSatisfy { isDNSName($0.withoutWildcard) } }

    /// RFC 5280, 4.2.1.10. Verifiers disagree on a leading dot, which private CAs often use.
    static let constraintsAreHostNames = ProfileRule(
        complaint: "has a DNS name constraint that is not a plain name, such as one with a leading dot",
        isStrict: true
    ) {
        guard let (permitted, excluded) = $0.certificate.nameConstraints else { return false }
        return !(permitted + excluded).compactMap(\.dns).allSatisfy { $0.isEmpty || isDNSName($0[...]) }
    }
}

private func isDNSName(_ name: Substring, allowingUnderscore: Bool = false) -> Bool {
    func isAllowed(_ byte: UInt8) -> Bool {
        switch Unicode.Scalar(byte) {
        case "a"..."z", "A"..."Z", "0"..."9", "-": true
        case "_": allowingUnderscore
        default: false
        }
    }
    let labels = name.utf8.split(separator: UInt8(ascii: "."), omittingEmptySubsequences: false)
    return name.utf8.count <= 253
        && labels.allSatisfy { (1...63).contains($0.count) && $0.allSatisfy(isAllowed) }
}

extension String {
    fileprivate var withoutWildcard: Substring { dropFirst(hasPrefix("*.") ? 2 : 0) }
}
