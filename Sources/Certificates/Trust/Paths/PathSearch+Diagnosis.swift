import PKI
import Support

extension PathSearch {
    /// The most useful cause, once the search has ended without a valid path.
    func diagnosis(anchors: [CertificatePool], fetchFailure: String?) -> Distrust {
        if let best = failures.mostUseful { return best }
        if let forgery, let issuer = forgery.last, let signed = forgery.dropLast().last,
            signed.identifiesKey(of: issuer) == true
        {
            let finding = Finding(
                kind: .invalidChain,
                detail: "the signature on \(signed.label) was not made by its issuer \(issuer.label)",
                fix: "the certificate is damaged or forged; do not trust it", certificate: signed)
            return Distrust(finding: finding, path: forgery)
        }
        if budget.isExhausted || graph.isTruncated || hasLongerPaths {
            return Distrust(finding: Self.overBudget, path: graph.path(to: 0))
        }
        let path = unfinishedPaths.last ?? graph.path(to: 0)
        let top = path[path.count - 1]
        var finding = untrusted(
            top, isLeaf: path.count == 1, anchors: anchors, hasFetched: fetchFailure != nil)
        if let fetchFailure { finding.detail += "; \(fetchFailure)" }
        return Distrust(finding: finding, path: path)
    }

    /// The certificates whose issuer is missing or unusable, so that fetching another could help.
    var lackingIssuer: [Certificate] {
        // No issuer can mend a fault in the leaf.
        if failures.contains(where: { $0.finding.certificate == $0.path.first }) { return [] }
        let belowFailures = failures.compactMap { failure in
            let links = zip(failure.path, failure.path.dropFirst())
            let link = links.first { _, issuer in issuer == failure.finding.certificate }
            return link.map { child, _ in child }
        }
        return (unfinishedPaths.reversed().compactMap(\.last) + belowFailures).filter { !$0.isSelfIssued }
    }

    /// Whether the chain ends in CAs that only sign each other, which is the one way to have no dead end.
    private var isCircular: Bool { graph.deadEnds.isEmpty && forgery == nil && failures.isEmpty }

    /// The paths that stop short of an anchor. The last one best explains the failure.
    private var unfinishedPaths: [[Certificate]] {
        let ends = isCircular ? [graph.nodes.count - 1] : graph.deadEnds
        var paths = ends.map(graph.path(to:))
        if let forgery { paths.append(Array(forgery.dropLast())) }
        return paths
    }

    private static let overBudget = Finding(
        kind: .invalidChain,
        detail:
            "no path to an anchor was found within the limits of \(Budget.pathLength) certificates a path, "
            + "\(Budget.certificates) certificates, \(Budget.Work.path.limit) paths and "
            + "\(Budget.Work.signature.limit) signature checks",
        fix: "have the origin send only its certificate and that certificate's issuers")

    /// Explains why `top`, the last certificate of an unfinished path, leads to no anchor.
    private func untrusted(_ top: Certificate, isLeaf: Bool, anchors: [CertificatePool], hasFetched: Bool)
        -> Finding
    {
        func finding(_ detail: String, fix: String) -> Finding {
            Finding(kind: .untrustedRoot, detail: detail, fix: fix, certificate: top)
        }
        if let issuer = anchors.flatMap(\.distrusted).first(where: top.namesAsIssuer) {
            return .distrust(of: issuer.label, blaming: top)
        }
        let confirm = SettingAdvice.newAnchor
        let namesakes = anchors.flatMap { $0.named(top.issuerName) }
        if !namesakes.isEmpty, !namesakes.contains(where: top.hasSubjectAndKey) {
            return finding(
                "\(top.label) was not signed by the anchor \(top.issuer.quoted), but by another key of that name",
                fix: "if the CA has a new key, get its new certificate, \(confirm)")
        }
        if isCircular {
            return finding(
                "the CAs up to \(top.label) sign each other, and none of them leads to an anchor",
                fix: "get the root certificate, \(confirm)")
        }
        if top.isSelfIssued {
            return finding(
                isLeaf
                    ? "\(top.label) is self-signed and is not an anchor"
                    : "the chain ends at the root \(top.label), which is not an anchor",
                fix: "if this certificate is expected, \(confirm)")
        }
        let missing =
            "the issuer \(top.issuer.quoted) of \(top.label) is missing: it was not sent and is not an anchor"
        let source = top.issuerAddresses.first.map { " (published at \($0.withoutQuery))" } ?? ""
        let cure =
            source.isEmpty || hasFetched
            ? "save it as issuer.pem and set `intermediates: issuer.pem`" : "set `fetch_intermediates: true`"
        return finding(
            missing,
            fix: "if that issuer\(source) is an intermediate, have the origin send it, or \(cure); "
                + "if it is a private root, \(confirm)")
    }
}

extension Finding {
    /// The anchors' own trust settings rule out the certificate with this title.
    static func distrust(of title: String, blaming certificate: Certificate) -> Finding {
        Finding(
            kind: .untrustedRoot,
            detail: "a TRUSTED CERTIFICATE block in `anchors` rules out \(title) for TLS servers",
            fix:
                "ask the origin's operator for another chain; if the setting is a mistake, remove that block",
            certificate: certificate)
    }
}

extension [Distrust] {
    /// The refusal that came nearest to passing, and the earliest among equals.
    var mostUseful: Distrust? {
        let order: [ViolationKind] = [
            .revoked, .revocationUnknown, .transparency, .pinMismatch, .hostnameMismatch, .expired,
            .notYetValid, .weakCrypto,
        ]
        func rank(_ refusal: Distrust) -> Int { order.firstIndex(of: refusal.finding.kind) ?? order.count }
        return self.min { rank($0) < rank($1) }
    }
}
