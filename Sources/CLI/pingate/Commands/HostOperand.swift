import Addresses
import HTTP
import Support

/// `HOST[:PORT]` as typed for a command, or a URL that was pasted in its place.
struct HostOperand {
    let scheme: Scheme
    let endpoint: Endpoint

    init(_ text: String) throws(Problem) {
        let prefix = ["https://", "http://"].first(where: text.lowercased().hasPrefix)
        var authority = text[...]
        if let prefix { authority = text.dropFirst(prefix.count).prefix { !"/?#".contains($0) } }
        scheme = prefix == "http://" ? .http : .https
        endpoint = try Endpoint(parsing: authority.trimmed, defaultPort: scheme.defaultPort)
    }
}
