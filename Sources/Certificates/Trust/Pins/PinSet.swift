import PKI
import Support

/// The keys that a validated path must contain. Each list that is not empty must be met, all on one path.
package struct PinSet: Hashable, Sendable {
    package var leaf: [Pin]
    /// Pins for any certificate above the leaf, the anchor included.
    package var ca: [Pin]
    package var any: [Pin]
    /// From the start of this day, in UTC, the pins no longer block.
    package var expires: CalendarDay?
    /// When false, a mismatch is only reported.
    package var enforce: Bool

    package init(
        leaf: [Pin] = [], ca: [Pin] = [], any: [Pin] = [], expires: CalendarDay? = nil, enforce: Bool = true
    ) {
        self.leaf = leaf
        self.ca = ca
        self.any = any
        self.expires = expires
        self.enforce = enforce
    }

    /// The pins of all three lists, each once.
    package var all: [Pin] { (leaf + ca + any).distinct }

    package func hasExpired(at time: Timestamp) -> Bool {
        guard let expires else { return false }
        return expires.start <= time
    }

    /// The pins that a path, leaf first, meets; nil if it misses one of the lists.
    package func matches(on path: [Certificate]) -> [Pin]? {
        if leaf.isEmpty, ca.isEmpty, any.isEmpty { return [] }
        let seen = path.map(\.pin)
        // A certificate that is its own anchor counts as both the leaf and a CA.
        let above = seen.count == 1 ? seen[...] : seen.dropFirst()
        var matched: [Pin] = []
        for (wanted, present) in [(leaf, seen.prefix(1)), (ca, above), (any, seen[...])] where !wanted.isEmpty
        {
            let met = present.filter(wanted.contains)
            guard !met.isEmpty else { return nil }
            matched += met
        }
        return matched.distinct
    }
}
