/// How many durations fell in each of a fixed set of buckets.
package struct Histogram: Equatable, Sendable {
    /// The upper bounds of the buckets, in milliseconds. One more bucket holds the rest.
    package static let bounds: [Int64] = [1, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10000]
    /// How many counters a histogram takes: the sum, and then the buckets.
    static let width = bounds.count + 2

    package private(set) var sumMilliseconds = 0
    package private(set) var buckets = [Int](repeating: 0, count: bounds.count + 1)

    package init() {}

    /// Reads the histogram that begins at `start` among the values of some `Counters`.
    init(in values: [Int], at start: Int) {
        sumMilliseconds = values[start]
        buckets = Array(values[(start + 1)..<(start + Self.width)])
    }

    package var count: Int { buckets.reduce(0, +) }

    /// An estimate of the duration that this share of all did not exceed, which takes a bucket's durations to
    /// be evenly spread. It is never above the last bound. Nil if the histogram is empty.
    package func milliseconds(atQuantile share: Double) -> Int? {
        guard count > 0 else { return nil }
        var rank = share * Double(count)
        var lower: Int64 = 0
        for (upper, inBucket) in zip(Self.bounds, buckets) {
            if inBucket > 0, rank <= Double(inBucket) {
                return Int(lower) + Int((Double(upper - lower) * rank / Double(inBucket)).rounded())
            }
            rank -= Double(inBucket)
            lower = upper
        }
        return Int(lower)
    }

    /// Adds another histogram's counts, or with a factor of -1 takes them away.
    package mutating func add(_ other: Histogram, times factor: Int = 1) {
        sumMilliseconds += factor * other.sumMilliseconds
        for index in buckets.indices { buckets[index] += factor * other.buckets[index] }
    }
}

extension Counters {
    /// Counts a duration in the histogram that begins at `start`.
    func observe(milliseconds: Int64, inHistogramAt start: Int) {
        let bucket = Histogram.bounds.firstIndex { milliseconds <= $0 } ?? Histogram.bounds.count
        add(Int(milliseconds), at: start)
        add(1, at: start + 1 + bucket)
    }
}
