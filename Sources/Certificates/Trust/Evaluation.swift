import PKI
import Support

/// One run of the evaluator: finds valid paths, and holds each to the pins, transparency and revocation.
struct Evaluation {
    enum Outcome {
        case accepted(Acceptance)
        case refused(Distrust)
        case needs([Fetch])
    }

    private let evidence: Evidence
    private let validator: PathValidator
    private let isConnection: Bool
    /// Stored, served and fetched: none of them trusted.
    private let intermediates: [CertificatePool]
    private let revocation: RevocationCheck

    private var requirements: TrustRequirements { validator.requirements }

    init(_ evidence: Evidence, validator: PathValidator, isConnection: Bool) {
        self.evidence = evidence
        self.validator = validator
        self.isConnection = isConnection
        let fetched = evidence.fetched.filter { $0.key.kind == .issuer }.sorted { $0.key.url < $1.key.url }
            .flatMap { Fetch.certificates(in: (try? $0.value.get()) ?? []) }
        intermediates =
            validator.requirements.intermediates + [CertificatePool(evidence.chain.dropFirst() + fetched)]
        revocation = RevocationCheck(
            evidence: evidence, intermediates: intermediates, validator: validator, isConnection: isConnection
        )
    }

    func run() -> Outcome {
        defer { OpenSSLError.drainQueue() }
        guard let leaf = evidence.chain.first else {
            let finding = Finding(
                kind: .invalidChain, detail: "the origin sent no certificate",
                fix: "check its TLS configuration")
            return .refused(Distrust(finding: finding))
        }
        let pins = requirements.pins.flatMap { $0.hasExpired(at: validator.time) ? nil : $0 } ?? PinSet()
        var search = PathSearch(
            leaf: leaf, anchors: requirements.anchors, intermediates: intermediates, validator: validator)
        var (valid, unpinned, refusals) = ([[Certificate]](), [[Certificate]](), [Distrust]())

        /// Nil if another path could do better. A revoked leaf is revoked on all of them.
        func conclusion(_ path: [Certificate], reports: [Finding]) -> Outcome? {
            let outcome = judge(path, among: valid, reports: reports)
            guard case .refused(let distrust) = outcome else { return outcome }
            refusals.append(distrust)
            return distrust.finding.kind == .revoked && distrust.finding.certificate == leaf ? outcome : nil
        }

        while let path = search.next() {
            valid.append(path)
            if pins.matches(on: path) == nil {
                unpinned.append(path)
            } else if let outcome = conclusion(path, reports: []) {
                return outcome
            }
        }
        if let first = unpinned.first {
            let mismatch = pins.mismatch(on: unpinned, served: evidence.chain)
            if pins.enforce { refusals.append(Distrust(finding: mismatch, path: first)) }
            for path in unpinned where !pins.enforce {
                if let outcome = conclusion(path, reports: [mismatch]) { return outcome }
            }
        }
        return refusals.mostUseful.map(Outcome.refused) ?? withoutPath(after: search)
    }

    private func judge(_ path: [Certificate], among valid: [[Certificate]], reports: [Finding]) -> Outcome {
        if let finding = requirements.transparency?.fault(in: path, evidence: evidence, at: validator.time) {
            return .refused(Distrust(finding: finding, path: path))
        }
        switch revocation.outcome(for: path) {
        case .refused(let finding): return .refused(Distrust(finding: finding, path: path))
        case .needs(let fetches): return .needs(fetches)
        case .clear(let unknowns, let statusEnd):
            var reports = reports + unknowns
            var end = path.reduce(statusEnd) { min($0, $1.notAfter + .seconds(1)) }
            if let pins = requirements.pins, let day = pins.expires {
                if pins.hasExpired(at: validator.time) {
                    reports.append(pins.expiry(seen: path))
                } else {
                    end = min(end, day.start)
                }
            }
            return .accepted(
                Acceptance(
                    path: path, paths: [path] + valid.filter { $0 != path }, reports: reports,
                    matchedPins: requirements.pins?.matches(on: path) ?? [], holdsUntil: end))
        }
    }

    private func withoutPath(after search: PathSearch) -> Outcome {
        let addresses =
            isConnection && requirements.fetchesIntermediates
            ? search.lackingIssuer.flatMap { $0.issuerAddresses.prefix(2) } : []
        let fetches = addresses.map { Fetch(kind: .issuer, url: $0) }
        // One at a time: the first nearly always serves, and the allowance is small.
        if let next = evidence.outstanding(fetches).first { return .needs([next]) }
        let failure: String? = fetches.first.flatMap { fetch in
            switch evidence.fetched[fetch] {
            case .failure(let problem): fetch.failure(problem)
            case .success: "\(fetch.url.withoutQuery) does not hold that issuer"
            case nil: nil
            }
        }
        return .refused(search.diagnosis(anchors: requirements.anchors, fetchFailure: failure))
    }
}
