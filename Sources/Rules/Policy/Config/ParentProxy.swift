import Addresses
import Support

/// A proxy that the gateway goes out through, by CONNECT.
package struct ParentProxy: Hashable, Sendable, JSONString {
    package struct Login: Hashable, Sendable {
        package let user: String
        /// The keychain item that holds the password.
        package let secret: String
    }

    /// Who turns the origin's name into an address. Only the gateway can guard what it finds.
    package enum Resolver: String, CaseIterable, Sendable { case gateway, parent }

    package let endpoint: Endpoint
    package let login: Login?
    package let resolver: Resolver

    package var description: String {
        "http://\(endpoint)" + (resolver == .parent ? " (which resolves names)" : "")
    }

    private enum Key: String, CaseIterable { case url, user, password, resolve }

    init(_ node: Node) throws(Problem) {
        var values: [Key: Node] = node.isMap ? [:] : [.url: node]
        if case .map(let fields) = node.content {
            for field in fields { values[try field.name(among: Key.self, in: "`via`")] = field.value }
        }
        let example =
            "write http://proxy.corp:8080, or {url: \"http://proxy.corp:8080\", user: NAME, password: SERVICE/ACCOUNT}"
        // The text is not repeated: a pasted URL may have the password in it.
        let url = values[.url]?.text?.trimmed.lowercased() ?? ""
        guard
            let parsed = try? Endpoint(
                parsing: url.trimmingPrefix("http://").prefix { $0 != "/" }, defaultPort: 80),
            url.hasPrefix("http://"), !url.contains("@")
        else {
            throw Problem(
                "`via` must be an http:// URL without a user name or password", at: node.place, hint: example)
        }
        endpoint = parsed
        resolver = try values[.resolve]?.choice(of: Resolver.self) ?? .gateway
        switch (values[.user], values[.password]) {
        case (nil, nil): login = nil
        case (let user?, let password?):
            login = Login(user: try user.string("a user name"), secret: try password.keychainItem())
        default: throw Problem("`user` and `password` go together", at: node.place, hint: example)
        }
    }
}
