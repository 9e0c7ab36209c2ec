/// The wording of advice that gives a setting, so that every message offers one in the same way: as
/// `key: value` in backticks, ready to paste.
package enum SettingAdvice {
    /// Advice to loosen a host's rule. Each setting is a `key: value`, and all of them are needed.
    package static func loosening(_ settings: [String]) -> String {
        let listed = settings.map { "`\($0)`" }.joined(separator: " and ")
        return "set \(listed) for this host, which lowers security"
    }

    package static func loosening(_ setting: String) -> String { loosening([setting]) }

    /// Advice to double timeouts of the `limits` section.
    package static func longer(_ keys: [String], than timeout: Duration) -> String {
        let settings = keys.map { "`limits.\($0): \((timeout * 2).withUnit)`" }
        return "if it is only slow, set \(settings.joined(separator: " and "))"
    }

    /// Advice to trust a CA's certificate that the clause before it has named.
    package static let newAnchor =
        "confirm it with the origin's operator, save it as partner-ca.pem, "
        + "and set `anchors: partner-ca.pem` for this host"

    /// The value of a list. A single item needs no brackets.
    package static func list(_ items: [String]) -> String {
        items.count == 1 ? items[0] : "[\(items.joined(separator: ", "))]"
    }
}
