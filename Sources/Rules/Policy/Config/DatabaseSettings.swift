import Support

/// The PostgreSQL database that a fleet shares. The password's file is never read while loading.
package struct DatabaseSettings: Hashable, Sendable {
    private enum Key: String, CaseIterable {
        case url
        case passwordFile = "password_file"
    }

    private static let example = "postgres://pingate@db/pingate"

    package let url: String
    package let passwordFile: FilePath?

    init(_ section: Node) throws(Problem) {
        var url: String?
        var passwordFile: FilePath?
        for field in try section.fields(
            like: "database: {url: \"\(Self.example)\", password_file: db-password}")
        {
            switch try field.name(among: Key.self, in: "`database`") {
            case .url: url = try Self.url(field.value)
            case .passwordFile: passwordFile = try field.value.path()
            }
        }
        guard let url else {
            throw Problem("`database` has no `url`", at: section.place, hint: "add url: \"\(Self.example)\"")
        }
        self.url = url
        self.passwordFile = passwordFile
    }

    /// libpq parses the URL, which may name a user and several hosts. This only keeps a password out of it, and
    /// so its errors do not repeat the text.
    private static func url(_ node: Node) throws(Problem) -> String {
        let url = node.text?.trimmed ?? ""
        guard let scheme = ["postgres://", "postgresql://"].first(where: url.hasPrefix), !url.utf8.contains(0)
        else {
            throw Problem("`url` is not a PostgreSQL URL", at: node.place, hint: "write it like \(example)")
        }
        let authority = url.dropFirst(scheme.count).prefix { $0 != "/" }
        let user = authority.lastIndex(of: "@").map { authority[..<$0] } ?? ""
        guard !user.contains(":"), !url.lowercased().contains("password=") else {
            throw Problem(
                "`url` holds a password, which the proxy could read there", at: node.place,
                hint: "put it in a file, and name that in `password_file`")
        }
        return url
    }
}
