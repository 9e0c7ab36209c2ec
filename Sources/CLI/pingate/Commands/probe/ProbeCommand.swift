import Addresses
import Arguments
import Policy
import Support
import Trust
import Upstream

extension Command {
    private static let caller = Option("caller", "NAME", "Probe with this caller's access and identity")
    private static let staged = Option("staged", nil, "Show the identity's next version, not the one in use")

    static let probe = Command(
        "probe", summary: "Connect as the gateway would, and show the chain, its pins and the verdict",
        operands: ["HOST[:PORT]"], options: [caller, staged, .json], example: "pingate probe api.bank.example"
    ) { invocation in
        let endpoint = try HostOperand(invocation.operands[0]).endpoint
        let configuration = try Configuration.load(invocation.configFile)
        let name = invocation.value(of: caller).map(CallerName.init)
        if let name, !configuration.callers.names.contains(name) {
            throw Problem(
                "there is no caller \(name.text.quoted)",
                hint: "name one from `callers` in \(configuration.file)")
        }
        let probes = try configuration.probe(
            [endpoint], as: name, showsIdentity: true, staged: invocation.has(staged))
        guard let probe = probes.first else { return .no }
        if invocation.has(staged), probe.refusal == nil,
            probe.identityName == nil || !probe.wasAskedForIdentity
        {
            Terminal.warning("no identity was shown in this handshake, so the next version is untried")
        }
        if invocation.has(.json) { Terminal.print(json: probe.json) } else { probe.printText() }
        if case .success(let proof)? = probe.verdict {
            for report in proof.reports { Terminal.warning(report.detail, hint: report.fix) }
        }
        for problem in probe.problemsOfOtherTargets { Terminal.warning(problem.message, hint: problem.hint) }
        guard let refusal = probe.refusal else { return .fine }
        Terminal.error(refusal.detail, hint: refusal.fix)
        return .no
    }
}
