import Support
import Telemetry

/// Each partner's traffic over the last day, worked out from readings of its counters. It is kept in memory.
struct PartnerHistory: Sendable {
    /// How far back the console looks. The raw value is the API's `since`.
    enum Period: String, CaseIterable, Sendable {
        case quarterHour = "15m"
        case hour = "1h"
        case day = "24h"

        var length: Duration {
            switch self {
            case .quarterHour: .minutes(15)
            case .hour: .hours(1)
            case .day: .hours(24)
            }
        }

        /// The length of one bucket.
        var step: Duration {
            switch self {
            case .quarterHour: .seconds(10)
            case .hour: .minutes(1)
            case .day: .minutes(15)
            }
        }

        func startOfBucket(at time: Timestamp) -> Timestamp {
            Timestamp(milliseconds: time.milliseconds - time.milliseconds % step.wholeMilliseconds)
        }

        /// The start of the earliest bucket, if the latest is the one that holds `now`.
        func start(endingAt now: Timestamp) -> Timestamp { startOfBucket(at: now) + step - length }
    }

    struct Counts: Sendable {
        private(set) var requests = 0
        private(set) var errors = 0
        private(set) var latency = Histogram()

        init() {}

        init(_ totals: PartnerTotals) {
            for (outcome, count) in totals.requests.values.joined() {
                requests += count
                if outcome.isError { errors += count }
            }
            latency = totals.durations[.total] ?? Histogram()
        }

        mutating func add(_ other: Counts, times factor: Int = 1) {
            requests += factor * other.requests
            errors += factor * other.errors
            latency.add(other.latency, times: factor)
        }
    }

    struct Bucket: Sendable {
        let start: Timestamp
        var counts = Counts()
    }

    /// The most partners that have a history at once.
    static let partnerLimit = 500

    private var lastReading: [PartnerName: Counts] = [:]
    /// Only the buckets that had traffic, oldest first.
    private var buckets: [PartnerName: [Period: [Bucket]]] = [:]

    /// Puts all that has been counted since the last reading in the current buckets.
    mutating func add(reading totals: [PartnerName: PartnerTotals], at now: Timestamp) {
        // The latest bucket of the longest period is the last to go.
        buckets = buckets.filter { !self.buckets(of: $0.key, over: .day, at: now).isEmpty }
        for (partner, total) in totals {
            var change = Counts(total)
            let earlier = lastReading.updateValue(change, forKey: partner)
            change.add(earlier ?? Counts(), times: -1)
            guard change.requests > 0, buckets[partner] != nil || buckets.count < Self.partnerLimit else {
                continue
            }
            for period in Period.allCases {
                var kept = buckets(of: partner, over: period, at: now)
                let start = period.startOfBucket(at: now)
                if kept.last?.start != start { kept.append(Bucket(start: start)) }
                kept[kept.count - 1].counts.add(change)
                buckets[partner, default: [:]][period] = kept
            }
        }
    }

    /// Oldest first. One without traffic is left out, as is one in the future after the clock was put back.
    func buckets(of partner: PartnerName, over period: Period, at now: Timestamp) -> [Bucket] {
        let start = period.start(endingAt: now)
        return buckets[partner]?[period]?.filter { start <= $0.start && $0.start <= now } ?? []
    }
}

extension Sequence<PartnerHistory.Bucket> {
    var sum: PartnerHistory.Counts { reduce(into: PartnerHistory.Counts()) { $0.add($1.counts) } }
}

extension PartnerHistory.Counts: JSONRepresentable {
    var json: JSON {
        [
            "requests": requests, "errors": errors, "p50_ms": latency.milliseconds(atQuantile: 0.5),
            "p99_ms": latency.milliseconds(atQuantile: 0.99),
        ]
    }
}
