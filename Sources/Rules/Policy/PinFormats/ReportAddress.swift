import Addresses
import Support

/// Where a pin file wants pin failures under one of its patterns to be reported.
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

    /// An address that cannot be used gets a warning, and the file's pins still apply.
    func addReportAddress(
        _ written: String, as format: ReportAddress.Format, for pattern: HostPattern, at place: SourceLine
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
