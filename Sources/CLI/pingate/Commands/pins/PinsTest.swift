import Arguments
import Inspection
import PKI
import PinLifecycle
import Policy
import Support
import Trust

extension Option {
    fileprivate static let enforce = Option("enforce", nil, "Judge report-only pins as if they were enforced")
    fileprivate static let alone = Option(
        "alone", nil, "Let the files stand in for all pin files, not only those of the same names")
    fileprivate static let chains = Option(
        "chains", "FILE", "Replay this export of `pins chains`, not the journal")
    fileprivate static let failIfUntested = Option(
        "strict", nil, "Fail if there is no chain to replay, or none for a PATH's pins")
}

extension Command {
    static let pinsTest = Command(
        "pins test", summary: "Replay the chains seen lately against pin files, before they are deployed",
        operands: ["[PATH…]"], options: [.seenSince, .chains, .enforce, .alone, .failIfUntested, .json],
        example: "pingate pins test next/bank.yaml"
    ) { invocation in
        guard !invocation.has(.alone) || !invocation.operands.isEmpty else {
            throw Problem("--alone needs files", hint: "name them: pingate pins test --alone next/")
        }
        let selection = PinFileSelection(
            candidates: invocation.operands.map { FilePath($0) }, standsAlone: invocation.has(.alone))
        let outcome = Configuration.read(invocation.configFile, with: selection)
        outcome.warnings.forEach(Terminal.warning)
        outcome.errors.forEach(Terminal.error)
        guard let configuration = outcome.configuration else { return .badInput }

        let history =
            try invocation.file(.chains).map {
                try ChainHistory(reading: $0, since: invocation.time(in: .seenSince))
            }
            ?? invocation.seenChains()
        // Without candidates, the files as they are take the blame for whatever they would block.
        let current = invocation.operands.isEmpty ? nil : try? Configuration.load(invocation.configFile)
        let trial = PinTrial(
            of: configuration, replacing: current, on: history, enforcingAll: invocation.has(.enforce))
        // Of a whole configuration, some pinned host has usually not been called yet.
        let hasGaps = history.isEmpty || (!invocation.operands.isEmpty && !trial.untested.isEmpty)
        let isOK = trial.broken.isEmpty && !(hasGaps && invocation.has(.failIfUntested))
        for pattern in trial.untested {
            Terminal.warning("no chain seen lately tests the pins of \(pattern)")
        }
        if invocation.has(.json) {
            Terminal.print(json: [
                "ok": isOK, "blocked": trial.broken, "chains": trial.results.map(\.report),
                "untested": trial.untested, "refused": trial.retrials.map(\.report),
                "replayed": trial.results.count + trial.retrials.count,
            ])
        } else {
            for result in trial.results where result.outcome != .passes { Terminal.print(result.text) }
            for retrial in trial.retrials { Terminal.print(retrial.text) }
            Terminal.print(trial.summary)
            if !history.isEmpty, !trial.untested.isEmpty {
                Terminal.print("Not tested: \(trial.untested.count.counting("pinned pattern"))")
            }
        }
        if history.isEmpty {
            let problem = Problem(
                "there is no chain to replay",
                hint: "run `pingate pins chains > FILE` on the gateway, and give that file with --chains")
            if isOK { Terminal.warning(problem) } else { Terminal.error(problem) }
        }
        return isOK ? .fine : .no
    }
}

extension PinTrial {
    fileprivate var summary: String {
        var lines: [String] = []
        if !results.isEmpty {
            let hosts = Set(results.map(\.chain.endpoint)).count.counting("host")
            let alreadyBlocked = results.count { $0.outcome == .alreadyBlocked }
            var verdict = broken.isEmpty ? "none would break" : "\(broken.count.counting("host")) would break"
            if alreadyBlocked > 0 {
                verdict += ", apart from \(alreadyBlocked.counting("chain")) already blocked"
            }
            lines.append("Replayed \(results.count.counting("chain")) from \(hosts): \(verdict)")
        }
        if !retrials.isEmpty {
            let mended = retrials.count { $0.finding == nil }
            lines.append("Replayed \(retrials.count.counting("refused chain")): the files mend \(mended)")
        }
        return lines.isEmpty ? "Replayed no chain: this tested nothing" : lines.joined(separator: "\n")
    }
}

extension PinDryRun.Retrial {
    fileprivate var report: JSON {
        [
            "host": chain.endpoint.host, "port": Int(chain.endpoint.port), "refused_as": chain.kind,
            "outcome": finding == nil ? "mended" : "still-refused", "kind": finding?.kind,
            "detail": finding?.detail,
            "last_seen": chain.lastSeen, "seen_pins": chain.chain.map(\.pin),
        ]
    }

    fileprivate var text: String {
        let heading =
            finding.map { "\(chain.endpoint) would still be refused: \($0.kind): \($0.detail)" }
            ?? "\(chain.endpoint) is mended: it was refused as \(chain.kind), and would now pass"
        let lines =
            [heading, "  last seen: \(chain.lastSeen)"] + chain.chain.map { "  \($0.pin)  \($0.subject)" }
        return lines.joined(separator: "\n")
    }
}

extension PinDryRun.Result {
    fileprivate var report: JSON {
        [
            "host": chain.endpoint.host, "port": Int(chain.endpoint.port), "outcome": outcome.rawValue,
            "kind": finding?.kind, "detail": finding?.detail, "rule": place, "last_seen": chain.lastSeen,
            "seen_pins": chain.path.map(\.pin),
        ]
    }

    fileprivate var text: String {
        let fate =
            switch outcome {
            case .passes: "would pass"
            case .reported: "would pass, and be reported"
            case .blocked: "would be blocked"
            case .alreadyBlocked: "is blocked by today's rules too"
            }
        let heading = "\(chain.endpoint) \(fate)" + (finding.map { ": \($0.kind): \($0.detail)" } ?? "")
        var lines = [heading]
        if let place { lines.append("  rule:      \(place)") }
        lines.append("  last seen: \(chain.lastSeen)")
        lines += chain.path.map { "  \($0.pin)  \($0.subject)" }
        return lines.joined(separator: "\n")
    }
}
