import EventLoop
import Policy
import Support

/// Counts of what has gone through the gateway since it started.
package struct TrafficTotals: Sendable {
    package enum Count: Int, CaseIterable, Sendable {
        /// Requests, by the class of the status that the caller got.
        case answered2xx, answered3xx, answered4xx, answered5xx
        /// Connections that were relayed as bytes, or passed through.
        case relays
        case callerHandshakes, callerResumptions, originHandshakes, originResumptions
        /// Requests that found a connection in the pool, and connections that were dialled.
        case poolHits, dials
        /// Connections that are open now, so these counts go down as well as up.
        case openCallers, openOrigins
    }

    /// Among a meter's counters, the histogram follows the counts.
    static let latencyStart = Count.allCases.count
    static let width = latencyStart + Histogram.width

    fileprivate var values = [Int](repeating: 0, count: width)

    package subscript(count: Count) -> Int { values[count.rawValue] }

    /// The times from a request's head to its response's head.
    package var latency: Histogram { Histogram(in: values, at: Self.latencyStart) }
}

/// Gathers the loops' counts, and passes their records on. Each loop has a `TrafficMeter` of its own, so that
/// none waits for another.
package final class Traffic: Sendable {
    /// Who is told of traffic. Each is called on a loop, so it must not block.
    package struct Outlets: Sendable {
        /// Takes the record of every ending.
        package var accessLog: (@Sendable (ExchangeRecord) -> Void)?
        /// Takes the records that have a span to export.
        package var spans: (@Sendable (ExchangeRecord) -> Void)?
        /// Takes what a loop has counted since it last called.
        package var usage: (@Sendable ([Usage]) -> Void)?

        package init() {}
    }

    package let outlets: Outlets
    package let endpoints = EndpointHealth()
    private let counters = Guarded<[Counters]>([])
    private let partnerMeters = Guarded<[PartnerMeter]>([])

    package init(_ outlets: Outlets = Outlets()) { self.outlets = outlets }

    package var totals: TrafficTotals {
        counters.withLock { $0 }.reduce(into: TrafficTotals()) { sum, part in
            sum.values = zip(sum.values, part.values).map(+)
        }
    }

    /// The counts of each rule that has had traffic.
    package var partners: [PartnerName: PartnerTotals] {
        partnerMeters.withLock { $0 }.reduce(into: [:]) { totals, meter in
            meter.add(to: &totals[meter.partner, default: PartnerTotals()])
        }
    }

    func makeCounters() -> Counters {
        let made = Counters(count: TrafficTotals.width)
        counters.withLock { $0.append(made) }
        return made
    }

    func makeMeter(for partner: PartnerName, calledBy caller: CallerName?) -> PartnerMeter {
        let made = PartnerMeter(for: partner, calledBy: caller)
        partnerMeters.withLock { $0.append(made) }
        return made
    }
}
