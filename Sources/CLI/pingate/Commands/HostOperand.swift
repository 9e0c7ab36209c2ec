import Addresses
import HTTP
import Support

/// `HOST[:PORT]` as typed for a command, or a URL that was pasted in its place.
struct HostOperand {
    let scheme: Scheme
    let endpoint: Endpoint

    init(_ text: String) throws(Problem) {
        guard text.contains("://") else {
            scheme = .https
            endpoint = try Endpoint(parsing: text.trimmed, defaultPort: scheme.defaultPort)
            return
        }
        let origin = try AbsoluteURL.Origin(of: text.trimmed, schemes: [.https, .http])
        scheme = origin.scheme == .http ? .http : .https
        endpoint = origin.endpoint
    }
}
