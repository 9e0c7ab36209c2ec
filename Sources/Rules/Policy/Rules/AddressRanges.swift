import Addresses
import Support

/// The prefix lengths of the ranges in a table, so that a look-up tries at most one range of each length.
struct PrefixLengths: Sendable {
    private var descending: [Int] = []

    mutating func insert(_ length: Int) {
        guard !descending.contains(length) else { return }
        descending.append(length)
        descending.sort(by: >)
    }

    /// The range of each length that contains the address, narrowest first.
    func ranges(around address: IPAddress) -> [IPRange] {
        descending.compactMap { IPRange(around: address, prefixLength: $0) }
    }
}

extension [IPRange] {
    /// The ranges of the addresses that both lists contain. Two ranges are either nested or apart.
    func overlap(with others: [IPRange]) -> [IPRange] {
        (filter(others.covers) + others.filter(covers)).distinct
    }

    private func covers(_ range: IPRange) -> Bool {
        contains { $0.prefixLength <= range.prefixLength && $0.contains(range.base) }
    }
}
