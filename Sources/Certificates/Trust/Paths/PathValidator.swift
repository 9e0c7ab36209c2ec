import Addresses
import PKI
import Support

/// What a chain is to be good for.
package enum Purpose: String, CaseIterable, Sendable {
    /// A TLS server.
    case ssl
    /// Anything: the path validation of RFC 5280 alone.
    case basic
}

/// Everything that makes one path valid, apart from its signatures, which the search has checked.
struct PathValidator {
    struct Fault {
        let finding: Finding
        /// The position of a certificate that would be at fault on any path. Nil if only this path is.
        var position: Int?
    }

    var host: HostName?
    var purpose: Purpose
    var requirements: TrustRequirements
    var time: Timestamp

    /// The first fault, looking from the leaf up.
    func fault(in path: [Certificate]) -> Fault? {
        let members = path.indices.map { PathMember(path: path, position: $0) }
        for member in members {
            if let finding = ownFault(of: member) {
                // Whether a common name counts depends on the CAs above it, so another path may do.
                let dependsOnPath = finding.kind == .hostnameMismatch && requirements.allowsCommonName
                return Fault(finding: finding, position: dependsOnPath ? nil : member.position)
            }
        }
        let finding =
            OpenSSLValidation.fault(in: path, purpose: purpose)
            ?? AnchorPolicies.fault(in: path)
            ?? members.lazy.compactMap { fault(of: $0, under: ProfileRule.ofPaths) }.first
            ?? lifetimeFault(in: path)
        return finding.map { Fault(finding: $0) }
    }

    /// A fault of the certificate itself, which no other choice of issuers would mend.
    private func ownFault(of member: PathMember) -> Finding? {
        let floor = CryptoFloor(allowsWeak: requirements.allowsWeakCertificates)
        let certificate = member.certificate
        if let finding = distrust(of: member) ?? dateFault(of: member) { return finding }
        if member.isLeaf, let finding = nameFault(in: member.path) { return finding }
        if let finding = floor.keyFault(of: certificate) { return finding }
        // Trust in an anchor does not come from the signature on it.
        if !member.isAnchor, let finding = floor.signatureFault(of: certificate) { return finding }
        return fault(of: member, under: ProfileRule.ofCertificates)
    }

    private func nameFault(in path: [Certificate]) -> Finding? {
        guard let host else { return nil }
        return HostMatch(host: requirements.serverName ?? host, path: path, requirements: requirements)
            .mismatch
    }

    private func fault(of member: PathMember, under rules: [ProfileRule]) -> Finding? {
        for rule in rules {
            if rule.isStrict, !requirements.isStrict { continue }
            if rule.isForServers, purpose != .ssl { continue }
            if let finding = rule.finding(for: member) { return finding }
        }
        return nil
    }

    private func distrust(of member: PathMember) -> Finding? {
        let isDistrusted = requirements.anchors.contains {
            !$0.distrustedKeys.isEmpty && $0.distrustedKeys.contains(member.certificate.pin)
        }
        return isDistrusted ? .distrust(of: member.title, blaming: member.certificate) : nil
    }

    private func dateFault(of member: PathMember) -> Finding? {
        let certificate = member.certificate
        if certificate.isCurrent(at: time) { return nil }
        guard certificate.notBefore <= time else {
            return Finding(
                kind: .notYetValid, detail: "\(member.title) is not valid until \(certificate.notBefore)",
                fix: "check this machine's clock; if it is right, the certificate was deployed too early",
                certificate: certificate)
        }
        return Finding(
            kind: .expired, detail: "\(member.title) expired at \(certificate.notAfter)",
            fix: member.isAnchor
                ? "get its successor, \(SettingAdvice.newAnchor)" : "ask the origin's operator to renew it",
            certificate: certificate)
    }

    /// Apple's limits on a leaf's lifetime: 825 days if it was issued since July 2019, and 398 days under a
    /// public root since September 2020. A leaf that is itself an anchor has no limit.
    private func lifetimeFault(in path: [Certificate]) -> Finding? {
        guard requirements.limitsLifetime, path.count > 1, let leaf = path.first, let anchor = path.last
        else { return nil }
        let isPublic = requirements.anchors.contains { $0.isSystem && $0.contains(anchor) }
        let issued = (leaf.notBefore.day.year, leaf.notBefore.day.month)
        guard issued >= (2019, 7) else { return nil }
        let days = isPublic && issued >= (2020, 9) ? 398 : 825
        // The hour forgives CAs that count in local time.
        guard leaf.lifetime > .days(days) + .hours(1) else { return nil }
        return Finding(
            kind: .invalidChain,
            detail: "\(leaf.label) is valid from \(leaf.notBefore.day) to \(leaf.notAfter.day), "
                + "longer than the limit of \(days) days",
            fix: "have it issued again for a shorter time, or "
                + SettingAdvice.loosening("lifetime_limits: false"),
            certificate: leaf)
    }
}
