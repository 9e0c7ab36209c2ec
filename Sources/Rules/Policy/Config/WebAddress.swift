import Addresses
import Support

/// An http or https URL to which records are posted. Its path and query may be secret, so only `endpoint` is
/// ever shown.
package struct WebAddress: Hashable, Sendable {
    private static let lengthLimit = 4096

    package let text: String
    package let endpoint: Endpoint
    package let usesTLS: Bool

    /// `usualPath` is used if the URL has no path of its own.
    init?(_ written: String, usualPath: String = "/") {
        guard let url = AbsoluteURL(written.trimmed, schemes: [.http, .https]),
            url.text.utf8.count <= Self.lengthLimit
        else { return nil }
        let hasPath = !url.isOnlyOrigin && url.afterOrigin != "/"
        text =
            "\(url.origin.scheme)://\(url.origin.authority)\(hasPath ? String(url.afterOrigin) : usualPath)"
        endpoint = url.origin.endpoint
        usesTLS = url.origin.scheme == .https
    }
}
