import Addresses
import Policy
import Support

/// A rule's limit on connections or on requests, with the gate that counts them.
struct Quota: Equatable {
    enum Kind: Sendable { case connections, requestsPerSecond }

    /// The hosts that share a limit.
    struct Scope: Hashable, Sendable {
        let kind: Kind
        /// The pattern that states the limit. Under `defaults` each host has a limit to itself.
        let pattern: HostPattern
    }

    /// Even under `max_wait: 0s` there must be time to close a connection that is idle on another loop.
    private static let leastWaitForConnection = Duration.milliseconds(500)

    let gate: Gate
    let limit: Int
    let maxWait: Duration
    let maxWaiting: Int
    private let scope: Scope

    /// Nil if the rule has no such limit.
    init?(of kind: Kind, under admission: Admission, gates: SharedObjects<Scope, Gate>) {
        let rule = admission.rule
        // A fetch is part of a dial that may hold the last permit, and would wait for itself.
        guard admission.destination.asker != .fetch,
            let limit = rule[kind == .connections ? RuleKeys.maxConnections : RuleKeys.maxRequestsPerSecond]
        else { return nil }
        self.limit = limit
        maxWait = max(rule[RuleKeys.maxWait], kind == .connections ? Self.leastWaitForConnection : .zero)
        maxWaiting = rule[RuleKeys.maxWaiting]
        let pattern = rule.pattern(of: kind.setting) ?? HostPattern(.exact(admission.endpoint.host))
        scope = Scope(kind: kind, pattern: pattern)
        gate = gates.object(for: scope) { Gate() }
    }

    /// Whether a connection that was counted under one may go on under the other.
    static func == (left: Quota, right: Quota) -> Bool {
        left.gate === right.gate && left.limit == right.limit
    }

    func refusal(isQueueFull: Bool) -> Refusal {
        let reason =
            isQueueFull
            ? "its queue is full at `\(Setting.maxWaiting): \(maxWaiting)`"
            : "no turn came within `\(Setting.maxWait): \(maxWait.withUnit)`"
        return .fault(
            scope.kind == .connections ? .tooManyConnections : .tooManyRequests,
            detail: "\(scope.pattern) is at its `\(scope.kind.setting): \(limit)`, and \(reason)")
    }
}

extension Quota.Kind {
    fileprivate var setting: Setting { self == .connections ? .maxConnections : .maxRequestsPerSecond }
}

/// The right to one connection, or to one of a second's requests. Release it exactly once.
struct Permit {
    let quota: Quota

    func release() { quota.gate.release() }
}
