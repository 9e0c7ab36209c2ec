import Addresses
import Support

/// An http or https URL. Its path and query may be secret, so only `endpoint` is ever shown.
package struct WebAddress: Hashable, Sendable {
    package let text: String
    package let endpoint: Endpoint
    package let usesTLS: Bool

    /// `usualPath` stands in for an empty one.
    init?(_ written: String, usualPath: String = "/") {
        let url = written.trimmed
        usesTLS = url.lowercased().hasPrefix("https://")
        let rest = url.dropFirst(usesTLS ? 8 : 7)
        let authority = rest.prefix { !"/?#".contains($0) }
        guard usesTLS || url.lowercased().hasPrefix("http://"), url.utf8.count <= 4096,
            url.utf8.allSatisfy({ $0 > 0x20 && $0 < 0x7F }), !authority.contains("@"),
            let endpoint = try? Endpoint(parsing: authority, defaultPort: usesTLS ? 443 : 80)
        else { return nil }
        self.endpoint = endpoint
        let path = rest.dropFirst(authority.count)
        text =
            (usesTLS ? "https://" : "http://") + authority
            + (path.isEmpty || path == "/" ? usualPath : String(path))
    }
}

/// Where a pin file wants to hear of failures under one of its patterns.
package struct ReportAddress: Hashable, Sendable {
    package enum Format: Sendable { case rfc7469, trustKit }

    package let url: WebAddress
    package let format: Format
    package let pattern: HostPattern
    package let file: FilePath
}

extension RuleBuilder {
    /// TrustKit's makers receive every app's reports there, unless the app opts out.
    private static let vendorHost = "overmind.datatheorem.com"

    func report(
        to written: String, as format: ReportAddress.Format, for pattern: HostPattern, at place: SourceLine
    ) {
        guard let url = WebAddress(written) else {
            return warn(
                "no reports go to this address, which is not an http or https URL", at: place,
                hint: "correct it, or remove it")
        }
        guard url.endpoint.host.text != Self.vendorHost else {
            return warn(
                "no reports go to TrustKit's default address", at: place, hint: "name a receiver of your own")
        }
        reportAddresses.append(ReportAddress(url: url, format: format, pattern: pattern, file: place.file))
    }
}
