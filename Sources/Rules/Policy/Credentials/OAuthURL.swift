import Addresses
import Support

/// An https URL of an authorization server.
package struct OAuthURL: Hashable, Sendable, JSONString {
    private static let lengthLimit = 2048

    private let url: AbsoluteURL

    /// The error does not repeat the text, which may hold a password.
    package init(parsing text: String) throws(Problem) {
        guard text.utf8.count <= Self.lengthLimit, let url = AbsoluteURL(text, schemes: [.https]),
            !url.hasFragment
        else {
            throw Problem(
                "an OAuth address must be an https:// URL, without a user name or a fragment",
                hint: "write it like \"https://auth.bank.example/token\"")
        }
        self.url = url
    }

    package var description: String { url.text }
    package var endpoint: Endpoint { url.origin.endpoint }
    package var path: String { url.path }
    /// For messages, where no query may appear.
    package var withoutQuery: String { url.withoutQuery }
}

/// Where a browser brings the result of a login: an http URL on loopback (RFC 8252).
package struct RedirectURL: Hashable, Sendable {
    /// Port 0 leaves the choice to the system.
    package let address: SocketAddress
    package let path: String
    /// A server compares the URL letter by letter, so the host keeps its spelling.
    private let host: String

    static let standard = RedirectURL(
        address: SocketAddress(ip: .loopback, port: 0), path: "/callback", host: "127.0.0.1")

    package func text(port: UInt16) -> String { "http://\(host):\(port)\(path)" }
}

extension RedirectURL {
    init(parsing text: String) throws(Problem) {
        guard let url = AbsoluteURL(text, schemes: [.http]),
            url.afterOrigin.utf8.allSatisfy({ $0.isUnreservedInURL || $0 == UInt8(ascii: "/") }),
            let ip = url.origin.host.addressOrLoopback, ip.isLoopback
        else {
            throw Problem(
                "`redirect_url` must be an http:// URL on loopback, without a query",
                hint: "write it like \"http://127.0.0.1:8400/callback\"")
        }
        self.init(
            address: SocketAddress(ip: ip, port: url.origin.writtenPort ?? 0), path: url.path,
            host: url.origin.writtenHost)
    }
}
