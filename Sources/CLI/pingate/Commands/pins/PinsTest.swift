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
        guard let configuration = outcome.configuration else { return .badInput }

        let chains = try invocation.passedChains(of: configuration)
        let trial = PinTrial(
            of: configuration, replacing: try? Configuration.load(invocation.configFile), on: chains,
            enforcingAll: invocation.has(.enforce))
        let broken = trial.broken
        for pattern in trial.untested {
            Terminal.warning("no chain seen lately tests the pins of \(pattern)")
        }
        if invocation.has(.json) {
            Terminal.print(json: [
                "ok": broken.isEmpty, "blocked": broken, "chains": trial.results.map(\.report),
                "untested": trial.untested,
            ])
        } else {
            for result in trial.results where result.outcome != .passes { Terminal.print(result.text) }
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
        let heading = "\(chain.endpoint) \(fate)" + (finding.map { ": \($0.kind): \($0.detail)" } ?? "")
        var lines = [heading]
        if let place { lines.append("  rule:      \(place)") }
        lines.append("  last seen: \(chain.lastSeen)")
        lines += chain.path.map { "  \($0.pin)  \($0.subject)" }
        return lines.joined(separator: "\n")
    }
}
