import Addresses
import Arguments
import Inspection
import PinLifecycle
import Policy
import Support
import Trust
import Upstream

extension Option {
    fileprivate static let probeFirst = Option(
        "probe", nil, "Connect to each host even if the journal has its chains")
}

extension Command {
    static let pinsLearn = Command(
        "pins learn", summary: "Propose a report-only pin file from the chains that hosts have served",
        operands: ["[HOST…]"], options: [.seenSince, .probeFirst, .json],
        example: "pingate pins learn api.bank.example > pins/bank.yaml"
    ) { invocation in
        let configuration = try invocation.configurationBesideOutput()
        let wanted = try invocation.operands.map { try HostOperand($0).endpoint }.distinct
        guard !invocation.has(.probeFirst) || !wanted.isEmpty else {
            throw Problem(
                "--probe needs hosts", hint: "name them: pingate pins learn --probe api.bank.example")
        }
        let hosts = Set(wanted.map(\.host))
        let history = try invocation.seenChains()
        var chains = history.passed
        if !wanted.isEmpty { chains = chains.filter { hosts.contains($0.endpoint.host) } }
        let seen = Set(chains.map(\.endpoint.host))
        let toProbe = invocation.has(.probeFirst) ? wanted : wanted.filter { !seen.contains($0.host) }
        let probes = toProbe.isEmpty ? [] : try configuration.probe(toProbe)
        chains += probes.compactMap(\.passedChain)

        let proposals = PinProposal.all(
            from: chains, despite: history.refused + probes.compactMap(\.refusedChain),
            beside: configuration.rules,
            at: .now)
        let text = PinProposal.file(of: proposals, at: .now)
        if invocation.has(.json) {
            Terminal.print(json: ["hosts": proposals.map(\.report), "file": text])
        } else {
            Terminal.print(text)
        }
        for proposal in proposals {
            for caution in proposal.cautions { Terminal.warning("\(proposal.host): \(caution)") }
        }
        for endpoint in wanted where !toProbe.contains(endpoint) {
            guard let last = chains.filter({ $0.endpoint.host == endpoint.host }).map(\.lastSeen).max() else {
                continue
            }
            Terminal.note(
                "note: \(endpoint.host) was not probed, so this is stale if it has changed since \(last); "
                    + "--probe asks it now")
        }
        let failed = probes.filter { $0.passedChain == nil }
        for probe in failed {
            let reason = probe.refusal?.detail ?? "it did not pass"
            Terminal.error(
                "nothing was learned by probing \(probe.endpoint): \(reason)",
                hint: "`pingate probe \(probe.endpoint)` shows its chain and what to do")
        }
        if wanted.isEmpty, proposals.isEmpty {
            Terminal.error(
                "the journal has no chain that passed in that time",
                hint: "send traffic through the gateway, or name the hosts to probe")
        }
        return proposals.isEmpty || !failed.isEmpty ? .no : .fine
    }
}

extension PinProposal {
    fileprivate var report: JSON {
        [
            "host": host, "leaf": pins.leaf, "ca": pins.ca, "any": pins.any, "needs_backup": needsBackup,
            "suspect_pins": suspectPins, "cautions": cautions,
        ]
    }
}

extension Probe {
    fileprivate var refusedChain: RefusedChain? {
        guard case .failure(let distrust) = verdict else { return nil }
        return RefusedChain(endpoint: endpoint, chain: chain, kind: distrust.finding.kind, lastSeen: .now)
    }

    fileprivate var passedChain: PassedChain? {
        // A credential is withheld from a chain that misses report-only pins, but the chain itself has passed.
        let hasPassed = refusal == nil || refusal?.name == ViolationKind.credentialUnavailable.rawValue
        guard hasPassed, case .success(let proof) = verdict else { return nil }
        return PassedChain(
            endpoint: endpoint, chain: chain, path: proof.path,
            missedReportOnlyPins: proof.reports.contains { $0.kind == .pinMismatch }, lastSeen: .now)
    }
}
