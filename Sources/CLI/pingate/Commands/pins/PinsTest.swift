import Arguments
import PKI
import PinLifecycle
import Policy
import Support
import Trust

extension Option {
    fileprivate static let enforce = Option("enforce", nil, "Judge report-only pins as if they were enforced")
    fileprivate static let alone = Option(
        "alone", nil, "Let the files stand in for all pin files, not only those of the same names")
}

extension Command {
    static let pinsTest = Command(
        "pins test", summary: "Replay the chains seen lately against pin files, before they are deployed",
        operands: ["PATH…"], options: [.seenSince, .enforce, .alone, .json],
        example: "pingate pins test next/bank.yaml"
    ) { invocation in
        let selection = PinFileSelection(candidates: invocation.operands.map { FilePath($0) }) { _ in
            invocation.has(.alone)
        }
        let outcome = Configuration.read(invocation.configFile, with: selection)
        outcome.warnings.forEach(Terminal.warning)
        outcome.errors.forEach(Terminal.error)
        guard let trial = outcome.configuration else { return .badInput }

        let rehearsal = PinDryRun(
            of: trial, replacing: try? Configuration.load(invocation.configFile),
            enforcingAll: invocation.has(.enforce), at: .now)
        let chains = try invocation.passedChains(in: trial.state, database: trial.keychain.database)
        let (results, untested) = (chains.map(rehearsal.replay), rehearsal.untested(by: chains))
        let broken = results.filter { $0.outcome == .blocked }.map(\.chain.endpoint).distinct
        for pattern in untested {
            Terminal.warning(Problem("no chain seen lately tests the pins of \(pattern)"))
        }
        if invocation.has(.json) {
            Terminal.print(json: [
                "ok": broken.isEmpty, "blocked": broken, "chains": results.map(\.report),
                "untested": untested,
            ])
        } else {
            for result in results where result.outcome != .passes { Terminal.print(result.text) }
            let hosts = Set(chains.map(\.endpoint)).count.counting("host")
            let verdict = broken.isEmpty ? "none would break" : "\(broken.count.counting("host")) would break"
            Terminal.print("Replayed \(chains.count.counting("chain")) from \(hosts): \(verdict)")
        }
        return broken.isEmpty ? .fine : .no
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
        let head = "\(chain.endpoint) \(fate)" + (finding.map { ": \($0.kind): \($0.detail)" } ?? "")
        let rule = place.map { ["  rule:      \($0)"] } ?? []
        let served = chain.path.map { "  \($0.pin)  \($0.subject)" }
        return ([head] + rule + ["  last seen: \(chain.lastSeen)"] + served).joined(separator: "\n")
    }
}
