import Addresses
import PKI
import Policy
import Support
import Trust

/// Report-only pins for one host, drawn from the chains that it has served.
package struct PinProposal: Sendable {
    package let host: HostName
    package let pins: PinSet
    /// Whether one key is on every chain seen, so that nothing pinned is independent of it.
    package let needsBackup: Bool
    /// The pins that were seen only on chains that missed report-only pins.
    package let suspectPins: [Pin]
    /// What to settle before the pins are enforced.
    package let cautions: [String]
    /// Newest first.
    private let chains: [PassedChain]

    /// A chain that has not been seen for this long may no longer be served.
    private static let freshness = Duration.days(1)

    /// One for each host, in order of name. Nothing is learned from `refused`, but it can show that the rest is stale.
    package static func all(
        from chains: [PassedChain], despite refused: [RefusedChain], beside rules: RuleTable,
        at now: Timestamp
    ) -> [PinProposal] {
        let refusals = Dictionary(grouping: refused, by: \.endpoint)
        let newestFirst = chains.filter { !$0.path.isEmpty }.sorted { $0.lastSeen > $1.lastSeen }
        return Dictionary(grouping: newestFirst, by: \.endpoint.host)
            .map { host, chains in
                PinProposal(
                    host: host, chains: chains, staleness: staleness(of: chains, given: refusals, at: now),
                    rules: rules)
            }
            .sorted { $0.host < $1.host }
    }

    /// A native pin file that holds all the proposals.
    package static func file(of proposals: [PinProposal], at now: Timestamp) -> String {
        let head = [
            "# Proposed on \(now.day) from the chains that these hosts served. Confirm each key with the host's",
            "# operator. A mismatch is only reported until `enforce` is true, but no credential is sent past one.",
            proposals.isEmpty ? "hosts: {}" : "hosts:",
        ]
        return (head + proposals.flatMap(\.lines)).joined(separator: "\n")
    }

    /// The signs that a host has left the CAs that are proposed for it. `chains` are newest first.
    private static func staleness(
        of chains: [PassedChain], given refusals: [Endpoint: [RefusedChain]], at now: Timestamp
    ) -> [String] {
        chains.map { pins(on: $0) }.distinct.flatMap { keys -> [String] in
            guard let latest = chains.first(where: { pins(on: $0) == keys }) else { return [] }
            let leaf = latest.path[0]
            var signs: [String] = []
            let later = refusals[latest.endpoint, default: []].filter { $0.lastSeen >= latest.lastSeen }
            if let refused = later.max(by: { $0.lastSeen < $1.lastSeen }), let served = refused.chain.first {
                signs.append(
                    "since then the host has served one issued by \(served.issuer), which was refused (\(refused.kind))"
                )
            }
            if leaf.notAfter < now { signs.append("it expired on \(leaf.notAfter.day)") }
            if signs.isEmpty, latest.lastSeen < now - freshness { signs.append("it has not been seen since") }
            return signs.map {
                "the chain issued by \(leaf.issuer), last seen \(latest.lastSeen), may be stale: \($0)"
            }
        }
    }

    private init(host: HostName, chains: [PassedChain], staleness: [String], rules: RuleTable) {
        self.host = host
        self.chains = chains
        let all = chains.flatMap(Self.pins(on:)).distinct
        // A certificate that is its own anchor has no CA above it.
        switch chains.count(where: { $0.path.count == 1 }) {
        case 0: pins = PinSet(ca: all, enforce: false)
        case chains.count: pins = PinSet(leaf: all, enforce: false)
        default: pins = PinSet(any: all, enforce: false)
        }
        needsBackup = all.contains { pin in chains.allSatisfy { Self.pins(on: $0).contains(pin) } }
        let expected = Set(chains.filter { !$0.missedReportOnlyPins }.flatMap(Self.pins(on:)))
        suspectPins = all.filter { !expected.contains($0) }

        var cautions = staleness
        cautions += chains.filter(\.missedReportOnlyPins).map {
            "the chain issued by \($0.path[0].issuer), last seen \($0.lastSeen), missed the report-only pins; "
                + "make sure that it is genuine"
        }
        if needsBackup {
            cautions.append(
                "a backup pin is still needed: ask the operator which other CA or key it would move to")
        }
        let existing = chains.compactMap { rules.rule(for: $0.endpoint).statement(of: .pins) }
        for statement in existing where statement.pattern?.hosts == .exact(host) {
            cautions.append("\(statement.place) already sets its pins; replace that entry with this one")
        }
        for statement in existing
        where statement.pattern?.hosts != .exact(host) && statement.value.pins?.enforce == true {
            cautions.append("this report-only entry would override the pins that \(statement.place) enforces")
        }
        self.cautions = cautions.distinct
    }

    private static func pins(on chain: PassedChain) -> [Pin] { pinnable(on: chain).map(\.pin) }

    /// The CAs of a chain, or its one certificate if that is its own anchor.
    private static func pinnable(on chain: PassedChain) -> ArraySlice<Certificate> {
        chain.path.dropFirst(chain.path.count > 1 ? 1 : 0)
    }

    /// The host's entry in a pin file.
    private var lines: [String] {
        var lines = ["  \(host.json.text):"]
        lines += cautions.map { "    # \($0.printable)" }
        lines.append("    pins:")
        for position in pins.positions {
            lines.append("      \(position):")
            for pin in pins[position] {
                let about = label(of: pin)
                let flag =
                    suspectPins.contains(pin) ? "; seen only on a chain that missed the report-only pins" : ""
                lines.append("        - \"\(pin)\"  # \(about)\(flag)")
            }
        }
        return lines + ["      enforce: false"]
    }

    private func label(of pin: Pin) -> String {
        for chain in chains {
            guard let certificate = Self.pinnable(on: chain).first(where: { $0.pin == pin }) else { continue }
            return "\(certificate.remark); last seen \(chain.lastSeen)"
        }
        return ""
    }
}
