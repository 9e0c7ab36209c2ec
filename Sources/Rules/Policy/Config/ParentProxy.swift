import Addresses
import Support

/// A proxy that the gateway goes out through, by CONNECT.
package struct ParentProxy: Hashable, Sendable, JSONString {
    package struct Login: Hashable, Sendable {
        package let user: String
        /// The keychain item that holds the password.
        package let secret: String
    }

    /// Who turns the origin's name into an address. Address rules can apply only if the gateway does.
    package enum Resolver: String, CaseIterable, Sendable { case gateway, parent }

    package let endpoint: Endpoint
    package let login: Login?
    package let resolver: Resolver

    package var description: String {
        "http://\(endpoint)" + (resolver == .parent ? " (which resolves names)" : "")
    }

    private enum Key: String, CaseIterable { case url, user, password, resolve }

    init(_ node: Node) throws(Problem) {
        let values = try node.values(in: "`via`", shorthandFor: Key.url)
        let example =
            "write http://proxy.corp:8080, or {url: \"http://proxy.corp:8080\", user: NAME, password: SERVICE/ACCOUNT}"
        // The error does not repeat the text, because a pasted URL may have the password in it.
        let url = values[.url]?.text?.trimmed ?? ""
        guard !url.contains("@"), let origin = try? AbsoluteURL.Origin(of: url, schemes: [.http]) else {
            throw Problem(
                "`via` must be an http:// URL without a user name or password", at: node.place, hint: example)
        }
        endpoint = origin.endpoint
        resolver = try values[.resolve]?.choice(of: Resolver.self) ?? .gateway
        switch (values[.user], values[.password]) {
        case (nil, nil): login = nil
        case (let user?, let password?):
            login = Login(user: try user.string("a user name"), secret: try password.keychainItem())
        default: throw Problem("`user` and `password` go together", at: node.place, hint: example)
        }
    }
}
