import Addresses
import Policy
import Support

/// The `hosts` that would let the calls seen so far go on under `defaults: {action: deny}`. It grants nothing that
/// the rules refuse today.
package struct AllowList {
    /// Requests from one source to one endpoint.
    package struct Calls {
        package enum Source: Equatable {
            /// Nil where the configuration listed no callers.
            case caller(CallerName?)
            /// Such as a request for a token.
            case gateway
        }

        let source: Source
        let endpoint: Endpoint
        let count: Int
        let last: Timestamp

        package init(by source: Source, to endpoint: Endpoint, count: Int, last: Timestamp) {
            self.source = source
            self.endpoint = endpoint
            self.count = count
            self.last = last
        }
    }

    private struct Entry {
        let host: HostName
        let ports: [UInt16]?
        /// Nil if no caller has to be named.
        let callers: [CallerName]?
        let requests: Int
        let last: Timestamp
        let cautions: [String]
    }

    private let entries: [Entry]
    /// The hosts that were reached, and that the rules have since closed to those callers.
    package let leftOut: [HostName]

    package init(of calls: [Calls], under configuration: Configuration) {
        let admitted = calls.compactMap { Self.admitted($0, under: configuration) }
        let byHost = Dictionary(grouping: admitted, by: \.endpoint.host)
        entries = byHost.sorted { $0.key < $1.key }.map {
            Self.entry(for: $0, from: $1, under: configuration)
        }
        leftOut = Set(calls.map(\.endpoint.host)).subtracting(byHost.keys).sorted()
    }

    package var isEmpty: Bool { entries.isEmpty }

    package var text: String {
        var lines = [
            "# The hosts that were reached, whether or not they should have been. Remove any that you do not know.",
            isEmpty ? "hosts: {}" : "hosts:",
        ]
        for entry in entries {
            lines.append(
                "  \(entry.host.json.text):  # \(entry.requests.counting("request")), the last at \(entry.last)"
            )
            lines += entry.cautions.map { "    # \($0.printable)" }
            lines.append("    action: allow")
            if let ports = entry.ports { lines.append("    ports: \(ports)") }
            if let callers = entry.callers {
                lines.append("    callers: [\(callers.map(\.json.text).joined(separator: ", "))]")
            }
        }
        return lines.joined(separator: "\n")
    }

    package var json: JSON {
        let hosts = entries.map { entry -> JSON in
            [
                "host": entry.host, "ports": entry.ports?.map { Int($0) }, "callers": entry.callers,
                "requests": entry.requests, "last": entry.last, "cautions": entry.cautions,
            ]
        }
        return ["hosts": hosts, "left_out": leftOut, "file": text]
    }

    /// The calls at the port that the rules judge, which an upgrade changes. Nil if they are refused now.
    private static func admitted(_ calls: Calls, under configuration: Configuration) -> Calls? {
        let secure = Endpoint(host: calls.endpoint.host, port: 443)
        let isUpgraded =
            calls.endpoint.port == 80
            && [calls.endpoint, secure].contains { configuration.rules.rule(for: $0).upgrades }
        let endpoint = isUpgraded ? secure : calls.endpoint
        let rule = configuration.rules.rule(for: endpoint)
        if rule.action == .deny, rule.actionIsFromPattern { return nil }
        if rule.ports?.contains(endpoint.port) == false { return nil }
        if case .caller(let name) = calls.source {
            if let name, configuration.callers[name] == nil { return nil }
            if let allowed = rule.callers, name.map(allowed.contains) != true { return nil }
        }
        return Calls(by: calls.source, to: endpoint, count: calls.count, last: calls.last)
    }

    private static func entry(for host: HostName, from calls: [Calls], under configuration: Configuration)
        -> Entry
    {
        let pattern = HostPattern(.exact(host))
        let rule = configuration.rule(under: pattern)
        let names = calls.compactMap { if case .caller(let name) = $0.source { name } else { nil } }
        let hasUnnamed = calls.contains { $0.source == .caller(nil) }
        var cautions: [String] = []
        if calls.allSatisfy({ $0.source == .gateway }) {
            cautions.append(
                "only the gateway itself called it; without `callers`, this opens it to every caller too")
        } else if hasUnnamed, !configuration.callers.isEmpty {
            cautions.append("some calls were made before callers had names, so this names none")
        }
        if rule.pattern(of: .action) == pattern, rule.action != .allow, let place = rule.place(of: .action) {
            cautions.append("remove the `action` at \(place), or the two will not load together")
        }
        // What the host's own entry states is repeated, since two files may not disagree.
        let ports = rule.pattern(of: .ports) == pattern ? rule.ports : Set(calls.map(\.endpoint.port))
        let seenCallers = hasUnnamed || names.isEmpty ? nil : Set(names)
        let callers = rule.pattern(of: .callers) == pattern ? rule.callers : seenCallers
        return Entry(
            host: host, ports: ports?.sorted(), callers: callers?.sorted(),
            requests: calls.map(\.count).reduce(0, +),
            last: calls.map(\.last).max() ?? .now, cautions: cautions)
    }
}
