import Addresses
import COpenSSL
import PKI
import Support

/// Whether the leaf of a path is valid for a host. A wildcard counts only as the whole of the first label.
struct HostMatch {
    var host: HostName
    let path: [Certificate]
    var requirements: TrustRequirements

    private var leaf: Certificate { path[0] }

    /// Nil if the leaf is valid for the host.
    var mismatch: Finding? {
        if isMet { return nil }
        return Finding(kind: .hostnameMismatch, detail: detail, fix: fix, certificate: leaf)
    }

    private var isMet: Bool { isInAlternativeNames || isInCommonName }

    private var isInAlternativeNames: Bool {
        let flags = UInt32(X509_CHECK_FLAG_NEVER_CHECK_SUBJECT | X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS)
        if let address = host.address {
            return X509_check_ip(leaf.pointer, address.bytes, address.bytes.count, flags) == 1
        }
        if X509_check_host(leaf.pointer, host.text, host.text.utf8.count, flags, nil) == 1 { return true }
        // OpenSSL's wildcards cover no underscore, but those of common clients do.
        return !requirements.isStrict && host.text.contains("_") && leaf.dnsNames.contains(where: coversHost)
    }

    /// RFC 6125, 6.4.4: a common name counts only where there is no alternative name to go by.
    private var isInCommonName: Bool {
        requirements.allowsCommonName && leaf.alternativeNames.isEmpty && hasPrivateAnchor
            && leaf.commonNames.contains(where: coversHost) && path.dropFirst().allSatisfy(mayCertifyHost)
    }

    private var hasPrivateAnchor: Bool {
        requirements.anchors.contains { !$0.isSystem && $0.contains(path[path.count - 1]) }
    }

    private func coversHost(_ name: String) -> Bool {
        // Some letters outside ASCII have an ASCII letter as their lower case.
        guard name.utf8.allSatisfy({ $0 < 0x80 }) else { return false }
        if name.lowercased() == host.text { return true }
        // A wildcard needs two labels after it, so `*.com` covers nothing.
        guard let parent = host.parent, parent.parent != nil else { return false }
        return name.lowercased() == "*.\(parent)"
    }

    /// Holds a common name to a CA's name constraints, which path validation applies only to alternative names.
    private func mayCertifyHost(_ issuer: Certificate) -> Bool {
        guard let constraints = issuer.nameConstraints else { return true }
        guard host.address == nil else { return false }
        let permitted = constraints.permitted.compactMap(\.dns)
        let excluded = constraints.excluded.compactMap(\.dns)
        if excluded.contains(where: isHostInSubtree) { return false }
        return permitted.isEmpty || permitted.contains(where: isHostInSubtree)
    }

    private func isHostInSubtree(_ written: String) -> Bool {
        let base = written.lowercased()
        if base.isEmpty || base.hasPrefix(".") { return host.text.hasSuffix(base) }
        return host.text == base || host.text.hasSuffix("." + base)
    }
}

/// The words of a mismatch.
extension HostMatch {
    private var detail: String {
        let names = leaf.alternativeNames
        if host.address != nil, leaf.dnsNames.contains(host.text) {
            return "the certificate \(leaf.label) lists \(host) as a DNS name, not as an IP address"
        }
        if !names.isEmpty {
            let more = names.count > 5 ? " and \(names.count - 5) more" : ""
            let listed = names.prefix(5).map(\.quoted).joined(separator: ", ")
            return "the certificate is for \(listed)\(more), not for \(host)"
        }
        if leaf.extensions.contains(NID_subject_alt_name) {
            return "the subject alternative name of \(leaf.label) holds no readable host name or address"
        }
        return "the certificate \(leaf.label) has no subject alternative name (SAN), and \(commonNameFault), "
            + "so it is not valid for \(host)"
    }

    private var commonNameFault: String {
        guard requirements.allowsCommonName else { return "a common name does not count" }
        guard hasPrivateAnchor else { return "a common name does not count under the system's roots" }
        guard leaf.commonNames.contains(where: coversHost) else { return "its common name is another" }
        return "the name constraints above it do not allow its common name"
    }

    private var fix: String {
        let entry = "subjectAltName=\(host.address == nil ? "DNS" : "IP"):\(host)"
        let reissue =
            "first confirm the name with the partner, since this may be someone else's server; "
            + "then have the certificate issued again with \(entry)"
        guard let settings = curingSettings else { return reissue }
        return "\(reissue), or \(SettingAdvice.loosening(settings))"
    }

    /// The settings under which this path would match. Each is tried, so none is advised in vain.
    private var curingSettings: [String]? {
        var trial = self
        trial.requirements.isStrict = false
        if trial.isMet { return ["strict: false"] }

        trial = self
        trial.requirements.allowsCommonName = true
        let needsCommonName = leaf.alternativeNames.isEmpty && !requirements.allowsCommonName
        let commonName = needsCommonName ? ["common_name: true"] : []
        if trial.isMet { return commonName }
        for name in certifiedHosts {
            trial.host = name
            if trial.isMet { return ["server_name: \(name)"] + commonName }
        }
        return nil
    }

    /// Some hosts that the leaf names, the exact ones first. A wildcard is filled with the host's first label.
    private var certifiedHosts: [HostName] {
        let alternatives = leaf.alternativeNames
        let names = (alternatives.isEmpty ? leaf.commonNames : alternatives).prefix(16)
        let label = host.address == nil ? String(host.text.prefix { $0 != "." }) : "www"
        let filled = names.filter { $0.hasPrefix("*.") }.map { label + String($0.dropFirst()) }
        return (Array(names) + filled).compactMap { try? HostName(parsing: $0) }
    }
}
