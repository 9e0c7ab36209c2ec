import Support

/// A Kubernetes service account, or all those of one namespace.
package struct ServiceAccount: Hashable, Sendable, JSONString {
    package let namespace: String
    /// Nil for every account in the namespace.
    package let name: String?

    /// From `NAMESPACE/NAME` or `NAMESPACE/*`.
    package init(parsing text: String) throws(Problem) {
        let parts = text.split(separator: "/", omittingEmptySubsequences: false)
        guard parts.count == 2, Self.isName(parts[0]), parts[1] == "*" || Self.isName(parts[1]) else {
            throw Problem(
                "\(text.quoted) is not a service account",
                hint: "write NAMESPACE/NAME or NAMESPACE/*, in lower case, like billing/api")
        }
        self.init(namespace: String(parts[0]), name: parts[1] == "*" ? nil : String(parts[1]))
    }

    /// From a token's `sub`, which is `system:serviceaccount:NAMESPACE:NAME`.
    package init?(subject: String) {
        let parts = subject.split(separator: ":", omittingEmptySubsequences: false)
        guard parts.count == 4, parts.starts(with: ["system", "serviceaccount"]),
            parts[2...].allSatisfy(Self.isName)
        else { return nil }
        self.init(namespace: String(parts[2]), name: String(parts[3]))
    }

    private init(namespace: String, name: String?) {
        self.namespace = namespace
        self.name = name
    }

    package var description: String { "\(namespace)/\(name ?? "*")" }

    var wholeNamespace: ServiceAccount { ServiceAccount(namespace: namespace, name: nil) }

    func covers(_ other: ServiceAccount) -> Bool { self == other || self == other.wholeNamespace }

    /// The characters and the length that Kubernetes allows.
    private static func isName(_ text: Substring) -> Bool {
        (1...253).contains(text.utf8.count)
            && text.utf8.allSatisfy("abcdefghijklmnopqrstuvwxyz0123456789-.".utf8.contains)
    }
}
