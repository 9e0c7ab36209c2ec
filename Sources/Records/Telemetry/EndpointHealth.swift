import Addresses
import Policy
import Support

/// Whether each endpoint of each rule is up, for any thread to update and read. It lists only what the
/// configuration names, so no caller can add a label.
package final class EndpointHealth: Sendable {
    package struct Fault: Hashable, Sendable {
        /// A fault's name or a violation's kind.
        package let name: String
        package let detail: String
        package let time: Timestamp

        package init(name: String, detail: String, time: Timestamp) {
            self.name = name
            self.detail = detail
            self.time = time
        }
    }

    package struct Status: Sendable {
        package let rule: HostPattern
        /// An item of `connect_to`. Without that, it is the rule's pattern.
        package let endpoint: String
        /// True, too, for an endpoint that has not been dialled yet.
        package fileprivate(set) var isUp = true
        /// When it was first reached, or last went up or down. Nil if it has not been dialled yet.
        package fileprivate(set) var since: Timestamp?
        /// It stays after the endpoint has recovered.
        package fileprivate(set) var lastFault: Fault?
        /// A rule may cover many hosts and ports, and one of them that fails does not make it down.
        fileprivate var workingHosts: Set<Endpoint> = []
    }

    private struct Key: Hashable {
        let rule: HostPattern
        let target: Endpoint?
    }

    private struct Table {
        var order: [Key] = []
        var statuses: [Key: Status] = [:]
    }

    private static let workingHostLimit = 64

    private let table = Guarded(Table())

    package init() {}

    /// The rules in the order of the files, and each one's endpoints in order of preference.
    package var all: [Status] {
        let current = table.withLock { $0 }
        return current.order.compactMap { current.statuses[$0] }
    }

    /// Lists the endpoints of every rule that does not deny, and forgets all others.
    package func apply(_ configuration: Configuration) {
        let keys = configuration.patterns.flatMap { pattern -> [Key] in
            let rule = configuration.rule(under: pattern)
            guard rule.action != .deny else { return [] }
            let targets: [Endpoint?] = rule.connectTo.isEmpty ? [nil] : rule.connectTo
            return targets.map { Key(rule: pattern, target: $0) }
        }
        var statuses: [Key: Status] = [:]
        for key in keys {
            statuses[key] = Status(rule: key.rule, endpoint: key.target?.description ?? key.rule.description)
        }
        let fresh = Table(order: keys, statuses: statuses)
        // In one step, so that nothing which is noted during a reload is lost.
        table.withLock { table in
            let dialled = table.statuses.filter { $0.value.since != nil && fresh.statuses[$0.key] != nil }
            table = fresh
            table.statuses.merge(dialled) { _, known in known }
        }
    }

    /// Notes how `host` fares at one endpoint of its rule. `target` is nil for a rule without `connect_to`.
    /// Returns whether the endpoint was down and is now up.
    @discardableResult
    package func note(
        _ host: Endpoint, under rule: HostPattern, at target: Endpoint?, isUp: Bool, fault: Fault? = nil,
        time: Timestamp = .now
    ) -> Bool {
        let key = Key(rule: rule, target: target)
        return table.withLock { table in
            guard var status = table.statuses[key] else { return false }
            let wasUp = status.isUp
            if !isUp {
                status.workingHosts.remove(host)
            } else if status.workingHosts.count < Self.workingHostLimit {
                status.workingHosts.insert(host)
            }
            let isRuleUp = !status.workingHosts.isEmpty
            if status.since == nil || status.isUp != isRuleUp { status.since = time }
            status.isUp = isRuleUp
            status.lastFault = fault ?? status.lastFault
            table.statuses[key] = status
            return isRuleUp && !wasUp
        }
    }
}
