import Addresses
import Arguments
import Policy
import Support
import Trust
import Upstream

extension Option {
    fileprivate static let probingCaller = Option(
        "caller", "NAME", "Probe with this caller's access and identity")
    fileprivate static let identity = Option(
        "identity", "NAME", "Present this identity, whatever the rules say")
    fileprivate static let staged = Option(
        "staged", nil, "Show the identity's next version, not the one in use")
    fileprivate static let save = Option(
        "save", "DIR", "Write the path's certificates there, and print a rule for the host")
}

extension Command {
    static let probe = Command(
        "probe", summary: "Connect as the gateway would, and show the chain, its pins and the verdict",
        operands: ["HOST[:PORT]"], options: [.probingCaller, .identity, .staged, .save, .json],
        example: "pingate probe api.bank.example"
    ) { invocation in
        let endpoint = try HostOperand(invocation.operands[0]).endpoint
        let configuration = try Configuration.load(invocation.configFile)
        let name = invocation.value(of: .probingCaller).map(CallerName.init)
        if let name, !configuration.callers.names.contains(name) {
            throw Problem(
                "there is no caller \(name.text.quoted)",
                hint: "name one from `callers` in \(configuration.file)")
        }
        let identity = invocation.value(of: .identity)
        let trial = configuration.introducing(endpoint, allowing: invocation.has(.save), identity: identity)
        let isStaged = invocation.has(.staged)
        guard let probe = try trial.probe([endpoint], as: name, showsIdentity: true, staged: isStaged).first
        else { return .no }
        if isStaged, probe.refusal == nil, probe.identityName == nil || !probe.wasAskedForIdentity {
            Terminal.warning("no identity was shown in this handshake, so the next version is untried")
        }
        guard let folder = invocation.value(of: .save).map({ FilePath($0) }) else {
            invocation.report(probe.text, probe.json)
            return probe.conclude()
        }
        let saved = try SavedProbe(probe, in: folder, identity: identity, under: configuration)
        invocation.report(saved.text, saved.json)
        return saved.conclude()
    }
}

extension Probe {
    /// Gives the reports and the refusal as diagnostics.
    func conclude() -> ExitStatus {
        if case .success(let proof)? = verdict {
            for report in proof.reports { Terminal.warning(report.detail, hint: report.fix) }
        }
        for problem in problemsOfOtherTargets { Terminal.warning(problem.message, hint: problem.hint) }
        guard let refusal else { return .fine }
        Terminal.error(refusal.detail, hint: refusal.fix)
        return .no
    }
}
