import Addresses
import PKI
import Policy
import Support
import Trust

/// Replays chains against a configuration with candidate pin files, to show what deploying those files would
/// do. Without candidates, the whole configuration is on trial.
package struct PinDryRun {
    package enum Outcome: String, Sendable {
        case passes
        /// The chain would pass, with a violation on record.
        case reported
        case blocked
        /// Today's rules block the chain too, for a reason in which the candidates have no part.
        case alreadyBlocked = "already-blocked"
    }

    package struct Result: Sendable {
        package let chain: PassedChain
        package let outcome: Outcome
        package let finding: Finding?
        /// The line of the setting that decided the outcome.
        package let place: SourceLine?
    }

    /// What becomes of a chain that was refused.
    package struct Retrial: Sendable {
        package let chain: RefusedChain
        /// Why it would still be refused. Nil if the files mend it.
        package let finding: Finding?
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
        let pinsPlace = rule.place(of: .pins)
        switch judge(chain, under: trial, enforcing: enforcesAll && isOnTrial(pinsPlace)) {
        case .passes: return Result(chain: chain, outcome: .passes, finding: nil, place: pinsPlace)
        case .reported(let finding):
            return Result(
                chain: chain, outcome: .reported, finding: finding, place: rule.place(behind: finding))
        case .blocked(let finding):
            let place = rule.place(behind: finding)
            let isAlreadyBlocked = !isInCandidate(place) && isBlockedToday(chain)
            return Result(
                chain: chain, outcome: isAlreadyBlocked ? .alreadyBlocked : .blocked, finding: finding,
                place: place)
        }
    }

    package func replay(_ refused: RefusedChain) -> Retrial {
        guard ![.revoked, .revocationUnknown, .transparency].contains(refused.kind) else {
            let detail = "this rests on evidence that the journal does not keep, so it was not replayed"
            return Retrial(chain: refused, finding: Finding(kind: refused.kind, detail: detail, fix: ""))
        }
        let chain = PassedChain(
            endpoint: refused.endpoint, chain: refused.chain, path: [], lastSeen: refused.lastSeen)
        let pinsPlace = trial.rules.rule(for: chain.endpoint).place(of: .pins)
        guard
            case .blocked(let finding) = judge(
                chain, under: trial, enforcing: enforcesAll && isOnTrial(pinsPlace))
        else { return Retrial(chain: refused, finding: nil) }
        return Retrial(chain: refused, finding: finding)
    }

    /// The patterns that the candidates pin, and that no chain from these endpoints puts to the test.
    package func untested(by endpoints: [Endpoint]) -> [HostPattern] {
        let tested = Set(endpoints.compactMap { trial.rules.rule(for: $0).pattern(of: .pins) })
        let pinned = trial.statedPins.filter { isOnTrial($0.place) }
        return pinned.compactMap(\.pattern).distinct.filter { !tested.contains($0) }
    }

    private func isOnTrial(_ place: SourceLine?) -> Bool { trial.candidates.isEmpty || isInCandidate(place) }

    private func isInCandidate(_ place: SourceLine?) -> Bool {
        guard let place else { return false }
        return trial.candidates.contains(place.file)
    }

    private func isBlockedToday(_ chain: PassedChain) -> Bool {
        guard let current, case .blocked = judge(chain, under: current, enforcing: false) else {
            return false
        }
        return true
    }

    private enum Verdict {
        case passes
        case reported(Finding)
        case blocked(Finding)
    }

    /// Certificates are judged as of when they were last seen, and pins as of now. Revocation and transparency
    /// rest on evidence that the journal does not keep, so they are left out.
    private func judge(_ chain: PassedChain, under configuration: Configuration, enforcing: Bool) -> Verdict {
        let rule = configuration.rules.rule(for: chain.endpoint)
        var trust = rule.offlineTrust
        trust.revocation = .off
        if trust.pins?.hasExpired(at: now) == true { trust.pins = nil }
        if enforcing { trust.pins?.enforce = true }
        // The path also has any intermediate that was fetched at the time.
        let evidence = Evidence(chain: (chain.chain + chain.path.dropLast()).distinct)
        switch evaluateOffline(evidence, for: chain.endpoint.host, against: trust, at: chain.lastSeen) {
        case .failure(let distrust): return .blocked(distrust.finding)
        case .success(let accepted):
            if let mismatch = accepted.reports.first(where: { $0.kind == .pinMismatch }),
                let credential = configuration.credentials(sentTo: chain.endpoint).first
            {
                return .blocked(mismatch.withholding(credential))
            }
            if let day = rule.pins?.expires, day.start <= now {
                return .reported(
                    Finding(kind: .pinsExpired, detail: "the pins expired on \(day)", fix: "set a later date")
                )
            }
            return accepted.reports.first.map(Verdict.reported) ?? .passes
        }
    }
}

extension Rule {
    /// The line of the setting that a finding is about: the pins, or else the anchors.
    fileprivate func place(behind finding: Finding) -> SourceLine? {
        let isAboutPins = [.pinMismatch, .pinsExpired, .credentialUnavailable].contains(finding.kind)
        return place(of: isAboutPins ? .pins : .anchors)
    }
}

extension PinDryRun.Retrial {
    /// For a chain that is not replayed, because the rules refuse its endpoint whatever it serves.
    package init(stillRefused chain: RefusedChain, by finding: Finding) {
        self.init(chain: chain, finding: finding)
    }
}

extension PinDryRun.Result {
    /// For a chain that is not replayed, because the rules refuse its endpoint whatever it serves.
    package init(alreadyBlocked chain: PassedChain, by finding: Finding, at place: SourceLine?) {
        self.init(chain: chain, outcome: .alreadyBlocked, finding: finding, place: place)
    }
}
