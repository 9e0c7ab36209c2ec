import COpenSSL
import PKI
import Support

/// What a set of CRLs says of the certificates on a valid path (RFC 5280, 6.3).
struct ListCheck {
    let lists: [RevocationList]
    /// Where to look for a CRL's signer that is not the certificate's issuer.
    let intermediates: [CertificatePool]
    let validator: PathValidator
    /// Bounds the work of validating CRL signers. The path search has another, which a peer could use up.
    let budget: Budget
    /// The signers whose own status is being settled further up the call stack.
    var pendingSigners: [Certificate] = []

    /// An authentic complete CRL with its latest delta, as they bear on one certificate.
    private struct Statement {
        let reasons: Reasons
        let period: StatusPeriod
        let entry: Revocation?
        /// Why the lists cannot show that the certificate is good, if they cannot.
        let fault: String?
    }

    /// The member's status. Nil if no list claims to cover the certificate, which must not be the anchor.
    func status(of member: PathMember) -> RevocationStatus? {
        if lists.isEmpty { return nil }
        let points = member.certificate.distributionPoints
        var statements: [Statement] = []
        var faults: [String] = []
        for list in lists where !list.isDelta {
            let reasons =
                list.scope?.reasons(for: member.certificate, at: points, issuer: list.issuerName) ?? []
            if reasons.isEmpty { continue }
            if let signer = signer(of: list, for: member) {
                statements.append(
                    statement(list, signer: signer, about: member.certificate, reasons: reasons))
            } else {
                faults.append("\(list.source) is not signed by a valid key of that CA that may sign CRLs")
            }
        }
        if statements.isEmpty, faults.isEmpty { return nil }
        if let revocation = revocation(in: statements) { return .revoked(revocation) }

        var covered = Reasons()
        let sound = statements.filter { $0.fault == nil }
        for statement in sound.sorted(by: { $0.period.end > $1.period.end }) {
            covered.formUnion(statement.reasons)
            if covered == .all { return .good(until: statement.period.end) }
        }
        let fault = (statements.compactMap(\.fault) + faults).first
        return .unknown(fault ?? "its CRLs cover only some of the reasons for revocation")
    }

    /// Even a stale or flawed list proves a revocation. Only a hold can be undone by a later list.
    private func revocation(in statements: [Statement]) -> Revocation? {
        statements.first { listing in
            guard let entry = listing.entry else { return false }
            let isSuperseded = statements.contains {
                $0.fault == nil && $0.period.start > listing.period.start
                    && $0.reasons.isSuperset(of: listing.reasons)
            }
            return !(entry.isHold && isSuperseded)
        }?.entry
    }

    private func statement(
        _ list: RevocationList, signer: Certificate, about certificate: Certificate, reasons: Reasons
    ) -> Statement {
        let time = validator.time
        let floor = CryptoFloor(allowsWeak: validator.requirements.allowsWeakCertificates)
        func flaw(_ list: RevocationList) -> String? {
            list.flaw
                ?? (floor.admits(signatureAlgorithm: list.signatureAlgorithm) ? nil : "has a weak signature")
        }
        let deltas = lists.filter {
            $0.updates(list) && $0.period.hasBegun(at: time) && $0.isSigned(by: signer)
        }
        let delta = deltas.max { $0.period.start < $1.period.start }

        var entry = delta?.entry(for: certificate) ?? list.entry(for: certificate)
        if entry?.reason == CRL_REASON_REMOVE_FROM_CRL { entry = nil }
        // A list from the future proves only what had happened by now.
        if !list.period.hasBegun(at: time), let revoked = entry?.time, revoked > time { entry = nil }

        var period = list.period
        if let delta, delta.period.fault(at: time) == nil { period = delta.period }
        let fault = flaw(list) ?? delta.flatMap(flaw) ?? period.fault(at: time)
        return Statement(
            reasons: reasons, period: period, entry: entry, fault: fault.map { "\(list.source) \($0)" })
    }

    /// The certificate that signed the list: a CA on the path, or else a separate CRL signer that has the
    /// name of the list's issuer and a valid path to the same anchor.
    private func signer(of list: RevocationList, for member: PathMember) -> Certificate? {
        if let issuer = member.issuers.first(where: list.isSigned) { return issuer }
        let anchors = [CertificatePool(member.path.suffix(1))]
        return intermediates.flatMap { $0.named(list.issuerName) }.distinct.first { candidate in
            candidate.has(flag: EXFLAG_KUSAGE) && budget.spend(.signature) && list.isSigned(by: candidate)
                && isValid(signer: candidate, under: anchors)
        }
    }

    private func isValid(signer: Certificate, under anchors: [CertificatePool]) -> Bool {
        // A CRL may cover its own signer, whose path has then been validated already.
        if pendingSigners.contains(signer) { return true }
        guard pendingSigners.count < 3 else { return false }
        var nested = self
        nested.pendingSigners.append(signer)
        var basic = validator
        basic.host = nil
        basic.purpose = .basic
        basic.requirements.limitsLifetime = false
        var search = PathSearch(
            leaf: signer, anchors: anchors, intermediates: intermediates, validator: basic, budget: budget)
        while let path = search.next() {
            let isClear = path.indices.dropLast().allSatisfy { position in
                switch nested.status(of: PathMember(path: path, position: position)) {
                case .good: true
                case .revoked: false
                case .unknown, nil: validator.requirements.revocation != .hard
                }
            }
            if isClear { return true }
        }
        return false
    }
}
