import Addresses
import Support

/// An https URL of an authorization server.
package struct OAuthURL: Hashable, Sendable, JSONString {
    package let description: String
    package let endpoint: Endpoint
    /// Without the query.
    package let path: String

    /// The error does not repeat the text, which may hold a password.
    package init(parsing text: String) throws(Problem) {
        let rest = text.dropFirst("https://".count)
        let authority = rest.prefix { $0 != "/" && $0 != "?" }
        guard text.lowercased().hasPrefix("https://"), text.utf8.count <= 2048,
            text.utf8.allSatisfy({ $0 > 0x20 && $0 < 0x7F }), !text.contains("#"), !authority.contains("@"),
            let endpoint = try? Endpoint(parsing: authority, defaultPort: 443)
        else {
            throw Problem(
                "an OAuth address must be an https:// URL, without a user name or a fragment",
                hint: "write it like \"https://auth.bank.example/token\"")
        }
        (description, self.endpoint) = (text, endpoint)
        path = String(rest.dropFirst(authority.count).prefix { $0 != "?" })
    }
}

/// Where a browser brings the result of a login: an http URL on loopback (RFC 8252).
package struct RedirectURL: Hashable, Sendable {
    /// Port 0 leaves the choice to the system.
    package let address: SocketAddress
    package let path: String
    private let host: String

    static let standard = RedirectURL(
        address: SocketAddress(ip: .loopback, port: 0), path: "/callback", host: "127.0.0.1")

    /// A server compares it letter by letter, so the host keeps its spelling.
    package func text(port: UInt16) -> String { "http://\(host):\(port)\(path)" }
}

extension RedirectURL {
    init(parsing text: String) throws(Problem) {
        let rest = text.dropFirst("http://".count)
        let authority = rest.prefix { $0 != "/" }
        let path = String(rest.dropFirst(authority.count))
        guard text.hasPrefix("http://"), path.utf8.allSatisfy({ $0.isUnreservedInURL || $0 == 0x2F }),
            let (host, port) = try? Endpoint.split(String(authority)),
            let ip = host == "localhost" ? .loopback : (try? HostName(parsing: host))?.address, ip.isLoopback
        else {
            throw Problem(
                "`redirect_url` must be an http:// URL on loopback, without a query",
                hint: "write it like \"http://127.0.0.1:8400/callback\"")
        }
        self.init(address: SocketAddress(ip: ip, port: port ?? 0), path: path, host: String(host))
    }
}
