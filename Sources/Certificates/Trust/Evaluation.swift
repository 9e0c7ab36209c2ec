import PKI
import Support

/// One run of the evaluator: finds valid paths, and checks each for pins, transparency and revocation.
struct Evaluation {
    enum Outcome {
        case accepted(Acceptance)
        case refused(Distrust)
        case needs([Fetch])
    }

    enum Occasion {
        /// A live handshake: must-staple applies, and the rule may allow fetches.
        case connection
        /// Stored certificates: nothing is fetched.
        case offline
    }

    private let evidence: Evidence
    private let validator: PathValidator
    private let occasion: Occasion
    /// The possible issuers that are configured, served or fetched. None of them is trusted.
    private let intermediates: [CertificatePool]
    private let revocation: RevocationCheck

    private var requirements: TrustRequirements { validator.requirements }

    /// The pins that a path must meet: none if the rule has none, or they have expired.
    private var pinsInForce: PinSet {
        guard let pins = requirements.pins, !pins.hasExpired(at: validator.time) else { return PinSet() }
        return pins
    }

    init(_ evidence: Evidence, validator: PathValidator, occasion: Occasion) {
        self.evidence = evidence
        self.validator = validator
        self.occasion = occasion
        let presented = CertificatePool(evidence.chain.dropFirst() + evidence.fetchedIssuers)
        intermediates = validator.requirements.intermediates + [presented]
        revocation = RevocationCheck(
            evidence: evidence, intermediates: intermediates, validator: validator, occasion: occasion)
    }

    func run() -> Outcome {
        defer { OpenSSLError.drainQueue() }
        guard let leaf = evidence.chain.first else {
            let finding = Finding(
                kind: .invalidChain, detail: "the origin sent no certificate",
                fix: "check its TLS configuration")
            return .refused(Distrust(finding: finding))
        }
        let pins = pinsInForce
        var search = PathSearch(
            leaf: leaf, anchors: requirements.anchors, intermediates: intermediates, validator: validator)
        var valid: [[Certificate]] = []
        var unpinned: [[Certificate]] = []
        var refusals: [Distrust] = []

        /// Judges a valid path. Returns nil if it is refused and another path could still pass.
        func finalOutcome(of path: [Certificate], reports: [Finding]) -> Outcome? {
            let outcome = judge(path, among: valid, reports: reports)
            guard case .refused(let distrust) = outcome else { return outcome }
            refusals.append(distrust)
            // A revoked leaf is revoked on every path.
            let isLeafRevoked = distrust.finding.kind == .revoked && distrust.finding.certificate == leaf
            return isLeafRevoked ? outcome : nil
        }

        while let path = search.next() {
            valid.append(path)
            if pins.matches(on: path) == nil {
                unpinned.append(path)
            } else if let outcome = finalOutcome(of: path, reports: []) {
                return outcome
            }
        }
        if let first = unpinned.first {
            let mismatch = pins.mismatch(on: unpinned, served: evidence.chain)
            if pins.enforce {
                refusals.append(Distrust(finding: mismatch, path: first))
            } else {
                for path in unpinned {
                    if let outcome = finalOutcome(of: path, reports: [mismatch]) { return outcome }
                }
            }
        }
        if let refusal = refusals.mostUseful { return .refused(refusal) }
        return outcomeWithoutPath(after: search)
    }

    /// Checks a valid path's transparency and revocation, and works out how long an acceptance holds.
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
                    reports.append(pins.expiry(seen: path, at: validator.time))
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

    /// Asks for a missing issuer if the rule allows that, and otherwise explains why there is no path.
    private func outcomeWithoutPath(after search: PathSearch) -> Outcome {
        // Without this, a signature that the library cannot check would be reported as a forgery.
        if search.failures.isEmpty,
            let finding = evidence.chain.lazy.compactMap(CryptoFloor.libraryFault).first
        {
            return .refused(Distrust(finding: finding, path: evidence.chain))
        }
        let addresses =
            occasion == .connection && requirements.fetchesIntermediates
            ? search.lackingIssuer.flatMap { $0.issuerAddresses.prefix(2) } : []
        let fetches = addresses.map { Fetch(kind: .issuer, url: $0) }
        // Fetch one at a time: the first address nearly always works, and few fetches are allowed.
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
