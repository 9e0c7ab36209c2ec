import PKI
import Support

/// Settles the revocation status of every certificate below the anchor of a valid path, as the mode demands.
struct RevocationCheck {
    enum Outcome {
        case clear(reports: [Finding], until: Timestamp)
        case refused(Finding)
        case needs([Fetch])
    }

    let evidence: Evidence
    let intermediates: [CertificatePool]
    let validator: PathValidator
    let occasion: Evaluation.Occasion
    let budget = Budget()

    /// How long a connection may be reused before an unknown status is looked into again.
    private static let retryInterval = Duration.minutes(5)

    private var mode: RevocationMode { validator.requirements.revocation }
    private var mayFetch: Bool { occasion == .connection && (mode == .soft || mode == .hard) }

    func outcome(for path: [Certificate]) -> Outcome {
        guard mode != .off else { return .clear(reports: [], until: .distantFuture) }
        var unknowns: [Finding] = []
        var wanted: [Fetch] = []
        var until = Timestamp.distantFuture
        var missingStaple: Finding?
        for member in path.indices.dropLast().map({ PathMember(path: path, position: $0) }) {
            if let known = evidence.knownRevocations[member.certificate] { return .refused(known) }
            let staple = member.isLeaf ? evidence.stapledResponse : nil
            let stapled = staple.map {
                status(of: member, inResponse: $0, source: "the stapled OCSP response")
            }
            if member.isLeaf, occasion == .connection, member.certificate.mustStaple {
                if case .good(let end) = stapled {
                    until = end
                } else {
                    missingStaple = unstapled(member, stapled)
                }
            }
            let sources = mayFetch ? sources(for: member) : []
            let delta = deltaSource(for: member, after: sources)
            wanted += evidence.outstanding(delta)
            let overall = status(of: member, stapled: stapled, fetchedFrom: sources + delta)
            switch overall {
            case .revoked(let revocation): return .refused(revoked(member, revocation))
            case .good(let end): until = min(until, end)
            case nil where mode == .stapled: continue
            case .unknown, nil:
                // Ask the first source alone. Once that has failed, ask all the others together.
                let untried = evidence.outstanding(sources)
                wanted += untried.first == sources.first ? Array(untried.prefix(1)) : untried
                unknowns.append(unknown(member, overall))
            }
        }
        if let missingStaple { return .refused(missingStaple) }
        if !wanted.isEmpty { return .needs(evidence.outstanding(wanted)) }
        guard let first = unknowns.first else { return .clear(reports: [], until: until) }
        if mode == .hard { return .refused(first) }
        return .clear(reports: [first], until: min(until, validator.time + Self.retryInterval))
    }

    /// Where the member's status is published. OCSP responders come first, because their answers are small.
    private func sources(for member: PathMember) -> [Fetch] {
        let certificate = member.certificate
        let responders = certificate.responderAddresses.prefix(2).map {
            Fetch(kind: .ocsp, url: $0, body: OCSPResponse.request(about: certificate, issuer: member.issuer))
        }
        let lists = certificate.distributionPoints.flatMap(\.names).compactMap(\.webAddress).distinct
        return responders + lists.prefix(3).map { Fetch(kind: .crl, url: $0) }
    }

    /// The delta CRL that goes with a fetched complete one, if any. Only a list that the issuer signed may
    /// name an address.
    private func deltaSource(for member: PathMember, after sources: [Fetch]) -> [Fetch] {
        let bodies = sources.filter { $0.kind == .crl }.compactMap { try? evidence.fetched[$0]?.get() }
        let lists = bodies.flatMap(RevocationList.fetched).filter { $0.isSigned(by: member.issuer) }
        if lists.isEmpty { return [] }
        let addresses = lists.flatMap(\.deltaAddresses) + member.certificate.extensions.deltaAddresses
        return addresses.prefix(1).map { Fetch(kind: .crl, url: $0) }
    }

    /// Combines the stapled response, the fetched answers and the CRL files. Nil if none covers the member.
    private func status(
        of member: PathMember, stapled: RevocationStatus?, fetchedFrom sources: [Fetch]
    ) -> RevocationStatus? {
        var statuses: [RevocationStatus] = []
        if let stapled { statuses.append(stapled) }
        var lists = validator.requirements.revocationLists
        for fetch in sources {
            switch evidence.fetched[fetch] {
            case nil: continue
            case .failure(let problem): statuses.append(.unknown(fetch.failure(problem)))
            case .success(let body) where fetch.kind == .ocsp:
                statuses.append(
                    status(of: member, inResponse: body, source: "the answer from \(fetch.url.withoutQuery)"))
            case .success(let body):
                let fetched = RevocationList.fetched(body)
                if fetched.isEmpty { statuses.append(.unknown("\(fetch.url.withoutQuery) is not a CRL")) }
                lists += fetched
            }
        }
        let check = ListCheck(
            lists: lists, intermediates: intermediates, validator: validator, budget: budget)
        if let listed = check.status(of: member) { statuses.append(listed) }
        return statuses.combined
    }

    private func status(of member: PathMember, inResponse der: [UInt8], source: String) -> RevocationStatus {
        do {
            return try OCSPResponse(der: der).status(
                of: member.certificate, issuer: member.issuer,
                floor: CryptoFloor(allowsWeak: validator.requirements.allowsWeakCertificates),
                at: validator.time,
                source: source)
        } catch {
            return .unknown("\(source) \(error.message)")
        }
    }

    private func revoked(_ member: PathMember, _ revocation: Revocation) -> Finding {
        var finding = Finding(
            kind: .revoked, detail: "\(member.title) \(revocation)",
            fix: "tell the origin's operator, who must replace it; its key may be in other hands",
            certificate: member.certificate)
        finding.isForGood = !revocation.isHold
        return finding
    }

    private func unknown(_ member: PathMember, _ status: RevocationStatus?) -> Finding {
        let why = if case .unknown(let why) = status { why } else { "no OCSP response or CRL covers it" }
        let list = "a current CRL from \(member.certificate.issuer.quoted)"
        let isBlocking = mayFetch && validator.requirements.revocation == .hard
        var fix = "save \(list) as issuer.crl and set `crls: issuer.crl`"
        if !validator.requirements.revocationLists.isEmpty { fix += " beside the files that it has" }
        if mayFetch { fix += ", or make its OCSP responder or CRL reachable" }
        if !member.isLeaf { fix += "; a CA that is named as an anchor needs no status" }
        if isBlocking { fix += "; until then, \(SettingAdvice.loosening("revocation: soft"))" }
        return Finding(
            kind: .revocationUnknown, detail: "the revocation status of \(member.title) is unknown: \(why)",
            fix: fix, certificate: member.certificate)
    }

    private func unstapled(_ member: PathMember, _ stapled: RevocationStatus?) -> Finding {
        let why = if case .unknown(let why) = stapled { why } else { "the origin stapled no OCSP response" }
        return Finding(
            kind: .revocationUnknown, detail: "\(member.title) is marked must-staple, but \(why)",
            fix: "ask the origin's operator to mend its OCSP stapling; until then, "
                + SettingAdvice.loosening("revocation: off"),
            certificate: member.certificate)
    }
}
