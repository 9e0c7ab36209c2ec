import Addresses
import Policy
import Support
import Telemetry

/// The `hosts` that would let the calls in the usage record go on under `defaults: {action: deny}`. It never
/// overrules a pattern's denial, or a rule's `ports` or `callers`.
package struct AllowList {
    /// A row of the usage record that today's rules still admit.
    private struct Calls {
        let endpoint: Endpoint
        let usage: Usage

        var isByGateway: Bool { usage.use.kind == .gateway }
        /// Nil for the gateway's own calls, and for those made while the configuration listed no callers.
        var caller: CallerName? { usage.use.caller.map(CallerName.init) }
    }

    /// One rule of the list.
    private struct Entry {
        let pattern: HostPattern
        /// Nil if the rule need not state them.
        let ports: [UInt16]?
        /// Nil if the rule need not state them.
        let callers: [CallerName]?
        let requests: Int
        let last: Timestamp
        let cautions: [String]
    }

    private static let accessSettings: [Setting] = [.action, .ports, .callers]

    private let entries: [Entry]
    /// The time of the first call. A job that has not run since then is missing from the list.
    private let start: Timestamp?
    /// The hosts that were reached, and that the rules have since closed to those callers.
    package let leftOut: [HostName]
    /// How many requests the record counted without their host, because one caller reached too many in an hour.
    package let unlistedRequests: Int

    package init(of usage: [Usage], under configuration: Configuration) {
        let calls = usage.compactMap { row in row.use.endpoint.map { Calls(endpoint: $0, usage: row) } }
        let admitted = calls.filter { Self.isAdmitted($0, under: configuration) }
        let namedPorts = Set(configuration.rules.statements.compactMap(\.pattern?.port))
        let byPattern = Dictionary(grouping: admitted) {
            Self.pattern(for: $0.endpoint, given: namedPorts, under: configuration)
        }
        entries = byPattern.sorted { $0.key.description < $1.key.description }
            .map { Self.entry(for: $0, from: $1, under: configuration) }
        start = usage.map(\.first).min()
        leftOut = Set(calls.map(\.endpoint.host)).subtracting(admitted.map(\.endpoint.host)).sorted()
        unlistedRequests = usage.filter { $0.use.endpoint == nil }.map(\.requests).reduce(0, +)
    }

    package var isEmpty: Bool { entries.isEmpty }

    /// A file for `include`.
    package var text: String {
        guard let start, !isEmpty else { return "hosts: {}" }
        let heading = [
            "# The hosts that were reached since \(start), whether or not they should have been.",
            "# Remove any that you do not know. `ports` and `callers` block as soon as this file is included.",
            "hosts:",
        ]
        return (heading + entries.flatMap(Self.lines)).joined(separator: "\n")
    }

    package var json: JSON {
        let hosts = entries.map { entry -> JSON in
            [
                "host": entry.pattern, "ports": entry.ports?.map { Int($0) }, "callers": entry.callers,
                "requests": entry.requests, "last": entry.last, "cautions": entry.cautions,
            ]
        }
        return ["hosts": hosts, "left_out": leftOut, "unlisted_requests": unlistedRequests, "file": text]
    }

    private static func lines(of entry: Entry) -> [String] {
        let remark = "\(entry.requests.counting("request")), the last at \(entry.last)"
        var lines = ["  \(entry.pattern.json.text):  # \(remark)"]
        lines += entry.cautions.map { "    # \($0.printable)" }
        lines.append("    action: allow")
        if let ports = entry.ports { lines.append("    ports: \(ports)") }
        if let callers = entry.callers {
            lines.append("    callers: [\(callers.map(\.json.text).joined(separator: ", "))]")
        }
        return lines
    }

    /// A denial by `defaults` does not count, since the list is there to lift it.
    private static func isAdmitted(_ calls: Calls, under configuration: Configuration) -> Bool {
        let rule = configuration.rules.rule(for: calls.endpoint)
        if rule.action == .deny, rule.actionIsFromPattern { return false }
        if rule.ports?.contains(calls.endpoint.port) == false { return false }
        if calls.isByGateway { return true }
        guard let caller = calls.caller else { return rule.callers == nil }
        return configuration.callers[caller] != nil && rule.callers?.contains(caller) != false
    }

    /// The host alone, unless access to it differs by port. A rule for the whole host would overrule a
    /// wildcard's rule for one port.
    private static func pattern(
        for endpoint: Endpoint, given namedPorts: Set<UInt16>, under configuration: Configuration
    ) -> HostPattern {
        let differsByPort = namedPorts.contains { port in
            let rule = configuration.rules.rule(for: Endpoint(host: endpoint.host, port: port))
            return accessSettings.contains { rule.pattern(of: $0)?.port != nil }
        }
        return HostPattern(.exact(endpoint.host), port: differsByPort ? endpoint.port : nil)
    }

    private static func entry(
        for pattern: HostPattern, from calls: [Calls], under configuration: Configuration
    )
        -> Entry
    {
        let rule = configuration.rule(under: pattern)
        let byCallers = calls.filter { !$0.isByGateway }
        let areAllNamed = !byCallers.isEmpty && byCallers.allSatisfy { $0.caller != nil }
        let seenPorts = pattern.port == nil ? Set(calls.map(\.endpoint.port)) : nil
        let seenCallers = areAllNamed ? Set(byCallers.compactMap(\.caller)) : nil
        // What the host's own entry states is repeated, since two files may not disagree.
        let ports = rule.pattern(of: .ports) == pattern ? rule.ports : seenPorts
        let callers = rule.pattern(of: .callers) == pattern ? rule.callers : seenCallers

        var cautions: [String] = []
        if callers == nil, rule.callers == nil, byCallers.isEmpty {
            cautions.append("only the gateway itself called it, but this rule does not keep callers out")
        } else if callers == nil, !areAllNamed, !byCallers.isEmpty, !configuration.callers.isEmpty {
            cautions.append("some calls were made before callers had names, so this lets in every caller")
        }
        if rule.action == .deny { cautions.append("`defaults` denies it now, and this would open it again") }
        if rule.action == .report, rule.pattern(of: .action) == pattern, let place = rule.place(of: .action) {
            cautions.append("remove the `action` at \(place), or the two will not load together")
        }
        return Entry(
            pattern: pattern, ports: ports?.sorted(), callers: callers?.sorted(),
            requests: calls.map(\.usage.requests).reduce(0, +), last: calls.map(\.usage.last).max() ?? .now,
            cautions: cautions)
    }
}
