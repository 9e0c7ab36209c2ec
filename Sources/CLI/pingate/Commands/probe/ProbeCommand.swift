import Addresses
import Arguments
import PKI
import PinLifecycle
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
        return try probe.save(
            in: folder, identity: identity, under: configuration, asJSON: invocation.has(.json))
    }
}

extension Probe {
    /// Gives the reports and the refusal as diagnostics.
    fileprivate func conclude() -> ExitStatus {
        if case .success(let proof)? = verdict {
            for report in proof.reports { Terminal.warning(report.detail, hint: report.fix) }
        }
        for problem in problemsOfOtherTargets { Terminal.warning(problem.message, hint: problem.hint) }
        guard let refusal else { return .fine }
        Terminal.error(refusal.detail, hint: refusal.fix)
        return .no
    }

    /// Saves the path and prints the report, with a rule if one can let the chain pass.
    fileprivate func save(
        in folder: FilePath, identity: String?, under configuration: Configuration, asJSON: Bool
    )
        throws -> ExitStatus
    {
        // The path has any issuer that was fetched, and the anchor.
        var known = chain
        if case .success(let proof)? = verdict { known += proof.path }
        if case .failure(let distrust)? = verdict { known += distrust.path }
        let canPass =
            switch verdict {
            case .success: true
            case .failure(let distrust): ChainRemedy.kinds.contains(distrust.finding.kind)
            case nil: false
            }
        let first = canPass ? try? FirstRule(for: endpoint, serving: known, under: configuration) : nil
        var files: [FilePath] = []
        for certificate in first?.path.certificates ?? known.distinct {
            try folder.createFolder()
            let file = folder.resolving(certificate.fileName(for: endpoint.host))
            try file.replace(with: Array(certificate.pem.utf8))
            files.append(file)
        }
        let rule = first?.text(savedIn: folder, identity: identity)
        if asJSON {
            Terminal.print(json: json.adding(["saved": files, "rule": rule]))
        } else {
            var lines = text.split(separator: "\n", omittingEmptySubsequences: false).map(String.init)
            lines += files.map { "saved \($0)" }
            // As comments, the report can be appended to pingate.yaml along with the rule, even in mid-line.
            if !Terminal.isInteractive { lines = [""] + lines.map { "# \($0)".trimmed } }
            if let rule { lines += ["", rule] }
            Terminal.print(lines.joined(separator: "\n"))
        }
        guard rule != nil, refusal?.name == ViolationKind.untrustedRoot.rawValue else { return conclude() }
        Terminal.warning(
            "the rules refuse \(endpoint) until they have this rule, which trusts its private CA",
            hint: "confirm the CA's key with the partner, by another channel")
        return .fine
    }
}
