import Policy
import Support

/// Names a partner by the most specific pattern that matches its hosts. Traffic cannot make a new name.
package struct PartnerName: Hashable, Sendable, JSONString {
    /// Nil for the hosts that only `defaults` covers.
    package let pattern: HostPattern?

    package init(_ pattern: HostPattern?) { self.pattern = pattern }

    package var description: String { pattern?.description ?? "defaults" }
}

/// What became of a request, as the `code` label gives it.
package enum RequestOutcome: Int, CaseIterable, Sendable {
    case status2xx, status3xx, status4xx, status5xx
    /// A connection that was relayed as bytes or passed through, and so has no status.
    case relay
    /// The caller left, or the gateway gave up its own call, before there was an answer.
    case unanswered

    package init(status: Int) {
        switch status {
        case ..<300: self = .status2xx
        case ..<400: self = .status3xx
        case ..<500: self = .status4xx
        default: self = .status5xx
        }
    }

    package var label: String {
        switch self {
        case .status2xx: "2xx"
        case .status3xx: "3xx"
        case .status4xx: "4xx"
        case .status5xx: "5xx"
        case .relay: "relay"
        case .unanswered: "none"
        }
    }

    /// Whether the partner, or the way to it, failed the caller.
    package var isError: Bool { self == .status5xx || self == .unanswered }
}

/// One partner's counts since the gateway started.
package struct PartnerTotals: Sendable {
    package fileprivate(set) var requests: [CallerName?: [RequestOutcome: Int]] = [:]
    /// By the name of the fault, or the kind of the violation.
    package fileprivate(set) var faults: [String: Int] = [:]
    package fileprivate(set) var durations: [ExchangePhase: Histogram] = [:]

    package init() {}
}

/// One loop's counts of one caller's traffic to one partner. Only that loop counts, and any thread may read.
package final class PartnerMeter: Sendable {
    /// Among the counters, a histogram for each phase follows the outcomes.
    private static let durationsStart = RequestOutcome.allCases.count

    package let partner: PartnerName
    /// The partner's description, which each line of the access log needs.
    package let name: String
    private let caller: CallerName?
    private let counters = Counters(count: durationsStart + ExchangePhase.allCases.count * Histogram.width)
    /// Only a failure takes this lock.
    private let faults = Guarded<[String: Int]>([:])

    init(for partner: PartnerName, calledBy caller: CallerName?) {
        self.partner = partner
        name = partner.description
        self.caller = caller
    }

    package func count(_ outcome: RequestOutcome, taking times: ExchangeTimes) {
        counters.add(1, at: outcome.rawValue)
        times.forEachPhase { phase, milliseconds in
            counters.observe(milliseconds: milliseconds, inHistogramAt: Self.start(of: phase))
        }
    }

    package func count(fault name: String) { faults.withLock { $0[name, default: 0] += 1 } }

    func add(to totals: inout PartnerTotals) {
        let values = counters.values
        for outcome in RequestOutcome.allCases {
            totals.requests[caller, default: [:]][outcome, default: 0] += values[outcome.rawValue]
        }
        for phase in ExchangePhase.allCases {
            totals.durations[phase, default: Histogram()].add(
                Histogram(in: values, at: Self.start(of: phase)))
        }
        totals.faults.merge(faults.withLock { $0 }, uniquingKeysWith: +)
    }

    private static func start(of phase: ExchangePhase) -> Int {
        durationsStart + phase.rawValue * Histogram.width
    }
}
