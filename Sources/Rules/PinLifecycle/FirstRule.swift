import Addresses
import PKI
import Policy
import Support
import Trust

/// A rule for a new partner, drawn from the chain that it serves, to paste into pingate.yaml.
package struct FirstRule {
    package let path: UnpinnedPath
    private let endpoint: Endpoint
    private let configuration: Configuration

    /// Throws whatever is wrong with the chain that neither an anchor nor a pin would mend.
    package init(for endpoint: Endpoint, serving chain: [Certificate], under configuration: Configuration)
        throws(Finding)
    {
        self.endpoint = endpoint
        self.configuration = configuration
        path = try UnpinnedPath(
            of: chain, for: endpoint.host, under: configuration.rules.rule(for: endpoint), at: .now)
    }

    /// Whether the rule, once appended to pingate.yaml, would go on from a `hosts` that ends that file. Throws if
    /// appending it would leave the file invalid.
    package func continuesHosts() throws(Problem) -> Bool {
        let file = configuration.file
        let root = configuration.sources.bytes(of: file).flatMap(SavedText.init).flatMap {
            YAMLLayout(of: $0).root
        }
        guard let root else { return false }
        let hosts = root.fields.first { $0.key.text == "hosts" }
        if hosts == nil, !root.isFlow { return false }
        let entries = hosts?.value.fields ?? []
        let own = HostPattern(.exact(endpoint.host))
        let hasEntry = entries.contains { (try? HostPattern(parsing: $0.key.text ?? "")) == own }
        let isOpenEnded = root.fields.last?.key.text == "hosts" && hosts?.value.isFlow == false
        if isOpenEnded, !hasEntry, entries.allSatisfy({ $0.key.start.column == 2 }) { return true }
        let obstacle =
            hasEntry ? "has an entry for \(endpoint.host) already" : "cannot take a further host at its end"
        throw Problem(
            "nothing was written, since \(file) \(obstacle)",
            hint: "run this without `>>`, and paste the rule under `hosts`")
    }

    /// The rule, for certificates that were saved in `folder` under their `fileName`.
    package func text(savedIn folder: FilePath, identity: String?, continuingHosts: Bool) -> String {
        let rule = configuration.rules.rule(for: endpoint)
        let certificates = path.certificates
        var lines = cautions(beside: rule).map { "# \($0.printable)" }
        if !continuingHosts { lines.append("hosts:") }
        lines.append("  \(endpoint.host.json.text):")
        if rule.action != .allow { lines.append("    action: allow") }
        if let identity { lines.append("    identity: \(identity.json.text)") }
        if let anchor = certificates.last,
            !rule.trust.anchors.contains(where: { $0.isSystem && $0.contains(anchor) })
        {
            let file = folder.resolving(anchor.fileName(for: endpoint.host))
            let relative = file.relative(to: configuration.file.folder)
            let written = relative.text.hasPrefix("../") ? file.absolute.normalized : relative
            lines.append("    anchors: \(RuleEditor.flowList([written.text]))")
        }
        // A certificate that is its own anchor has no CA above it.
        let pinned = certificates.dropFirst(certificates.count > 1 ? 1 : 0)
        lines += ["    pins:", "      \(certificates.count > 1 ? PinPosition.ca : .leaf):"]
        lines += pinned.map { "        - \"\($0.pin)\"  # \($0.remark.printable)" }
        return (lines + ["      enforce: false"]).joined(separator: "\n")
    }

    private func cautions(beside rule: Rule) -> [String] {
        var cautions = [
            "This trusts whoever answered. Confirm these keys with the partner, by another channel."
        ]
        if let anchor = path.newAnchor, !anchor.isSelfIssued {
            cautions.append(
                "The host did not send \(anchor.issuer.quoted), so the certificate below that is the anchor, "
                    + "until it is replaced. Ask the partner for its root.")
        }
        if let place = configuration.place(ofEntryFor: HostPattern(.exact(endpoint.host))) {
            cautions.append("\(place) has an entry for this host already, so put these keys there.")
        }
        if rule.pins?.enforce == true, let place = rule.place(of: .pins) {
            cautions.append("These report-only pins would override those that \(place) enforces.")
        }
        return cautions
    }
}
