import Addresses
import PKI
import Policy
import Support
import Trust

/// Replays chains that passed against a configuration that has pin files on trial.
package struct PinDryRun {
    package enum Outcome: String, Sendable {
        case passes
        /// It would pass, with a violation on record.
        case reported
        case blocked
        /// Today's rules block it too, for a reason in which the candidates have no part.
        case alreadyBlocked = "already-blocked"
    }

    package struct Result: Sendable {
        package let chain: PassedChain
        package let outcome: Outcome
        package let finding: Finding?
        /// The setting that decided.
        package let place: SourceLine?
    }

    private let trial: Configuration
    private let current: Configuration?
    private let enforcesAll: Bool
    private let now: Timestamp

    /// With `enforcingAll`, the candidates' report-only pins are judged as if they were enforced.
    package init(
        of trial: Configuration, replacing current: Configuration?, enforcingAll: Bool, at now: Timestamp
    ) {
        self.trial = trial
        self.current = current
        enforcesAll = enforcingAll
        self.now = now
    }

    package func replay(_ chain: PassedChain) -> Result {
        let rule = trial.rules.rule(for: chain.endpoint)
        let (finding, blocks) = judge(
            chain, under: trial, enforcing: enforcesAll && isOnTrial(rule.place(of: .pins)))
        let isAboutPins =
            finding.map { [.pinMismatch, .pinsExpired, .credentialUnavailable].contains($0.kind) } ?? true
        let place = rule.place(of: isAboutPins ? .pins : .anchors)
        var outcome: Outcome = blocks ? .blocked : finding == nil ? .passes : .reported
        if blocks, !isOnTrial(place), let current,
            judge(chain, under: current, enforcing: false).blocks
        {
            outcome = .alreadyBlocked
        }
        return Result(chain: chain, outcome: outcome, finding: finding, place: place)
    }

    /// The patterns that the candidates pin, and that none of these chains puts to the test.
    package func untested(by chains: [PassedChain]) -> [HostPattern] {
        let tested = Set(chains.compactMap { trial.rules.rule(for: $0.endpoint).pattern(of: .pins) })
        let pinned = trial.rules.statements.filter {
            $0.value.pins != nil && isOnTrial($0.place)
        }
        return pinned.compactMap(\.pattern).distinct.filter { !tested.contains($0) }
    }

    private func isOnTrial(_ place: SourceLine?) -> Bool {
        place.map { trial.candidates.contains($0.file) } ?? false
    }

    /// Certificates are judged as of their sighting, and pins as of now. Revocation and transparency rest on
    /// evidence that the journal does not keep, so they are left out.
    private func judge(_ chain: PassedChain, under configuration: Configuration, enforcing: Bool) -> (
        finding: Finding?, blocks: Bool
    ) {
        let rule = configuration.rules.rule(for: chain.endpoint)
        var trust = rule.trust
        (trust.revocation, trust.transparency, trust.fetchesIntermediates) = (.off, nil, false)
        if trust.pins?.hasExpired(at: now) == true { trust.pins = nil }
        if enforcing { trust.pins?.enforce = true }
        // The path also has any intermediate that was fetched at the time.
        let evidence = Evidence(chain: (chain.chain + chain.path.dropLast()).distinct)
        switch evaluateOffline(evidence, for: chain.endpoint.host, against: trust, at: chain.lastSeen) {
        case .failure(let distrust): return (distrust.finding, true)
        case .success(let accepted):
            if let mismatch = accepted.reports.first(where: { $0.kind == .pinMismatch }),
                let credential = configuration.credentials(sentTo: chain.endpoint).first
            {
                return (mismatch.withholding(credential), true)
            }
            guard let day = rule.pins?.expires, day.start <= now else {
                return (accepted.reports.first, false)
            }
            return (
                Finding(kind: .pinsExpired, detail: "the pins expired on \(day)", fix: "set a later date"),
                false
            )
        }
    }
}
