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

    /// The upper bounds of the latency buckets, in milliseconds. One more bucket holds the rest.
    package static let latencyBounds: [Int64] = [1, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10000]

    fileprivate var counts = [Int](repeating: 0, count: Count.allCases.count)
    /// How many requests fell in each bucket, by the time from the request's head to the response's head.
    package fileprivate(set) var latencies = [Int](repeating: 0, count: latencyBounds.count + 1)
    package fileprivate(set) var latencySumMilliseconds: Int64 = 0

    package subscript(count: Count) -> Int { counts[count.rawValue] }
}

/// Gathers the loops' counts. Each loop has a meter of its own, so that none waits for another.
package final class Traffic: Sendable {
    package final class Meter: Sendable {
        fileprivate let totals = Guarded(TrafficTotals())

        package func count(_ count: TrafficTotals.Count, by step: Int = 1) {
            totals.withLock { $0.counts[count.rawValue] += step }
        }

        /// Call as soon as the record has its answer, so that a long response is counted when it begins.
        package func countAnswer(in record: ExchangeRecord) {
            guard let status = record.status, let latency = record.times.millisecondsToAnswer else { return }
            let statusClass = min(max(status / 100, 2), 5)
            let bucket =
                TrafficTotals.latencyBounds.firstIndex { latency <= $0 } ?? TrafficTotals.latencyBounds.count
            totals.withLock {
                $0.counts[TrafficTotals.Count.answered2xx.rawValue + statusClass - 2] += 1
                $0.latencies[bucket] += 1
                $0.latencySumMilliseconds += latency
            }
        }
    }

    /// Called on a loop as each request or relay ends, so it must not block.
    package let accessLog: (@Sendable (ExchangeRecord) -> Void)?
    package let endpoints = EndpointHealth()
    private let meters = Guarded<[Meter]>([])

    package init(accessLog: (@Sendable (ExchangeRecord) -> Void)? = nil) { self.accessLog = accessLog }

    package func makeMeter() -> Meter {
        let meter = Meter()
        meters.withLock { $0.append(meter) }
        return meter
    }

    package var totals: TrafficTotals {
        meters.withLock { $0 }.reduce(into: TrafficTotals()) { sum, meter in
            let part = meter.totals.withLock { $0 }
            sum.counts = zip(sum.counts, part.counts).map(+)
            sum.latencies = zip(sum.latencies, part.latencies).map(+)
            sum.latencySumMilliseconds += part.latencySumMilliseconds
        }
    }
}
