import Addresses
import Arguments
import Policy
import Support
import Trust

extension Command {
    static let explain = Command(
        "explain", summary: "Show the settings in force for a host, and where each comes from",
        operands: ["HOST[:PORT]"], options: [.json], example: "pingate explain api.bank.example"
    ) { invocation in
        let endpoint = try Endpoint(hostOrURL: invocation.operands[0])
        let configuration = try Configuration.load(invocation.configFile)
        let rule = configuration.rules.rule(for: endpoint)
        let explanation = Explanation(endpoint: endpoint, rule: rule)
        if invocation.has(.json) {
            Terminal.print(json: explanation.json)
        } else {
            Terminal.print(explanation.headline)
            if configuration.credentials.closes(endpoint, to: .requests, under: rule) {
                Terminal.print("it hands out the gateway's tokens, so it is closed to callers")
            }
            Terminal.print(table: Setting.allCases.flatMap(explanation.rows))
        }
        return .fine
    }
}

extension Endpoint {
    /// `HOST[:PORT]`, or a URL pasted in its place.
    init(hostOrURL text: String) throws(Problem) {
        let scheme = ["https://", "http://"].first(where: text.lowercased().hasPrefix)
        let authority = scheme.map { text.dropFirst($0.count).prefix { !"/?#".contains($0) } } ?? text[...]
        try self.init(parsing: authority.trimmed, defaultPort: scheme == "http://" ? 80 : 443)
    }
}

private struct Explanation {
    let endpoint: Endpoint
    let rule: Rule

    var json: JSON {
        func values(_ settings: [Setting]) -> [(name: String, value: JSON)] {
            settings.map { ($0.key, rule.json(of: $0)) }
        }
        let subject: [(name: String, value: JSON)] = [
            ("host", endpoint.host.json), ("port", Int(endpoint.port).json), ("rule", rule.place.json),
        ]
        let nested: [(name: String, value: JSON)] = [
            ("transport", .object(values(Setting.allCases.filter(\.isUnderTransport)))),
            ("sources", .object(Setting.allCases.map { ($0.rawValue, rule.place(of: $0).json) })),
        ]
        return .object(subject + values(Setting.allCases.filter { !$0.isUnderTransport }) + nested)
    }

    var headline: String {
        if rule.action == .deny { return "\(endpoint) is denied" }
        if rule.ports?.contains(endpoint.port) == false {
            return "\(endpoint) is denied: that port is not listed"
        }
        guard let pins = rule.pins else { return "\(endpoint) is allowed, without pins" }
        let state =
            if let expires = pins.expires, expires.start <= .now {
                "its pins expired on \(expires) and no longer block"
            } else if !pins.enforce, rule.credential != nil {
                "after a pin mismatch its callers get 503, since no credential is sent past one"
            } else if !pins.enforce {
                "a pin mismatch is only reported"
            } else if rule.mode == .passthrough {
                "its pins are checked on a separate connection, which is weaker than interception"
            } else {
                "its pins are enforced"
            }
        return "\(endpoint) is allowed, and \(state)"
    }

    func rows(for setting: Setting) -> [[String]] {
        let pattern = rule.pattern(of: setting).map { " (\($0))" } ?? ""
        let source = rule.place(of: setting).map { "\($0)\(pattern)" } ?? "built in"
        let values = lines(for: setting)
        return [["  \(setting)", values.first ?? "none", source]] + values.dropFirst().map { ["", $0] }
    }

    private func lines(for setting: Setting) -> [String] {
        guard setting == .pins else {
            let isOpen =
                (setting == .ports && rule.ports == nil) || (setting == .callers && rule.callers == nil)
            return isOpen ? ["any"] : Self.lines(of: rule.json(of: setting))
        }
        return rule.pins == nil ? [] : Self.lines(of: rule.json(of: .pins))
    }

    private static func lines(of value: JSON) -> [String] {
        switch value {
        case .null: []
        case .string(let text): [text]
        case .bool, .integer: [value.text]
        case .array(let items): items.flatMap(lines)
        case .object(let fields):
            fields.flatMap { field in lines(of: field.value).map { "\(field.name): \($0)" } }
        }
    }
}
