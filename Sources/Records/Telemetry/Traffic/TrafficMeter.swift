import EventLoop
import Policy
import Support

/// Where one loop counts its traffic and ends its records. Use it only on that loop.
package final class TrafficMeter {
    private struct PartnerKey: Hashable {
        let partner: PartnerName
        let caller: CallerName?
    }

    /// How long usage is gathered on the loop before it is passed on.
    private static let usageDelay = Duration.milliseconds(200)

    private let traffic: Traffic
    private let loop: EventLoop
    private let counters: Counters
    private var partners: [PartnerKey: PartnerMeter] = [:]
    /// The accounts that have usage to pass on.
    private var usedAccounts: [TrafficAccount] = []

    package init(of traffic: Traffic, on loop: EventLoop) {
        self.traffic = traffic
        self.loop = loop
        counters = traffic.makeCounters()
    }

    package func count(_ count: TrafficTotals.Count, by step: Int = 1) {
        counters.add(step, at: count.rawValue)
    }

    /// Call as soon as a caller's record has its answer, so that a long response is counted when it begins.
    package func countAnswer(in record: ExchangeRecord) {
        guard let status = record.status, let latency = record.times.millisecondsToAnswer else { return }
        let outcome = RequestOutcome(status: status)
        counters.add(1, at: TrafficTotals.Count.answered2xx.rawValue + outcome.rawValue)
        counters.observe(milliseconds: latency, inHistogramAt: TrafficTotals.latencyStart)
        record.partner?.count(outcome, taking: record.times)
    }

    /// Nil for a rule that denies, whose hosts are no partner.
    package func partner(under rule: Rule, calledBy caller: CallerName?) -> PartnerMeter? {
        guard rule.action != .deny else { return nil }
        let key = PartnerKey(partner: PartnerName(rule.pattern), caller: caller)
        if let known = partners[key] { return known }
        let made = traffic.makeMeter(for: key.partner, calledBy: caller)
        partners[key] = made
        return made
    }

    /// Ends a record, and gives it to the access log and to the exporter of spans.
    package func publish(_ record: inout ExchangeRecord) {
        record.time = .now
        record.times.ended = loop.now
        traffic.outlets.accessLog?(record)
        if record.trace?.span != nil { traffic.outlets.spans?(record) }
    }

    // MARK: Usage

    /// Counts a request or a relay that is leaving for its origin.
    package func countUse(_ carried: ExchangeRecord.Carried, in account: TrafficAccount) {
        if account.isEmpty {
            if usedAccounts.isEmpty { loop.after(Self.usageDelay, passUsageOn) }
            usedAccounts.append(account)
        }
        account.count(carried, at: loop.now)
    }

    /// This happens by itself soon after any use. Call it before the process ends.
    package func passUsageOn() {
        let now = Timestamp.now
        let usage = usedAccounts.flatMap { account in
            account.takeUsage { now - .milliseconds(loop.now.milliseconds(since: $0)) }
        }
        usedAccounts.removeAll(keepingCapacity: true)
        if !usage.isEmpty { traffic.outlets.usage?(usage) }
    }
}
