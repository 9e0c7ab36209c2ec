import Addresses
import Arguments
import Installation
import KeySource
import PKI
import PinLifecycle
import Policy
import Support
import Trust
import Upstream

/// The outcome of `probe --save`: the certificates' files, and a rule if one can let the chain pass.
struct SavedProbe {
    private let probe: Probe
    private var files: [FilePath] = []
    private var rule: String?
    /// What is wrong with the chain that neither an anchor nor a pin would mend.
    private var otherFault: Finding?

    /// Writes the certificates, unless it throws because the rule could not work.
    init(_ probe: Probe, in folder: FilePath, identity: String?, under configuration: Configuration) throws {
        self.probe = probe
        var certificates = probe.knownCertificates
        var first: FirstRule?
        if probe.mayPassUnderNewRule {
            do {
                first = try FirstRule(for: probe.endpoint, serving: certificates, under: configuration)
            } catch {
                otherFault = error
            }
        }
        if let first {
            // A handshake with a host that is not trusted yet ends before the identity is looked up.
            if let identity, probe.lacksAnchor { try configuration.requireIdentity(named: identity) }
            let continuesHosts = try configuration.file.isStandardOutput && first.continuesHosts()
            rule = first.text(savedIn: folder, identity: identity, continuingHosts: continuesHosts)
            certificates = first.path.certificates
        }
        for certificate in certificates {
            try folder.createFolder()
            let file = folder.resolving(certificate.fileName(for: probe.endpoint.host))
            try file.replace(with: Array(certificate.pem.utf8))
            files.append(file)
        }
    }

    var json: JSON { probe.json.adding(["saved": files, "rule": rule]) }

    var text: String {
        var lines = probe.text.split(separator: "\n", omittingEmptySubsequences: false).map(String.init)
        lines += files.map { "saved \($0)" }
        // As comments, the report can be appended to pingate.yaml along with the rule, even in mid-line.
        if !Terminal.isInteractive { lines = [""] + lines.map { "# \($0)".trimmed } }
        if let rule { lines += ["", rule] }
        return lines.joined(separator: "\n")
    }

    /// Says what is still to do. A private CA is no failure, since the rule trusts it.
    func conclude() -> ExitStatus {
        if rule != nil, probe.wasAskedForIdentity, probe.identityName == nil {
            Terminal.warning(
                "\(probe.endpoint) asks for a client certificate, and this rule presents none",
                hint: "if the partner requires one, give --identity NAME")
        }
        guard probe.lacksAnchor else { return probe.conclude() }
        if let otherFault {
            Terminal.error(
                "trusting its CA would not be enough, because of \(otherFault.kind): \(otherFault.detail)",
                hint: otherFault.fix)
            return .no
        }
        Terminal.warning(
            "the rules refuse \(probe.endpoint) until they have this rule, which trusts its private CA",
            hint: "confirm the CA's key with the partner, by another channel")
        return .fine
    }
}

extension Probe {
    fileprivate var lacksAnchor: Bool { refusal?.name == ViolationKind.untrustedRoot.rawValue }

    fileprivate var mayPassUnderNewRule: Bool {
        switch verdict {
        case .success: true
        case .failure(let distrust): ChainRemedy.kinds.contains(distrust.finding.kind)
        case nil: false
        }
    }

    /// Those that were served, any issuer that was fetched, and the anchor.
    fileprivate var knownCertificates: [Certificate] {
        switch verdict {
        case .success(let proof): (chain + proof.path).distinct
        case .failure(let distrust): (chain + distrust.path).distinct
        case nil: chain.distinct
        }
    }
}

extension Configuration {
    /// Throws if the keychain lacks the identity, unless the gateway is to fetch it by itself.
    fileprivate func requireIdentity(named name: String) throws {
        guard !identities.contains(where: { $0.name == name }) else { return }
        _ = try KeychainSite(config: file).service().identity(named: name)
    }
}
