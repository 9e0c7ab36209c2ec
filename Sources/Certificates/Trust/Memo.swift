import Support

/// Remembers the results of a pure and costly function, forgetting the least recently used.
final class Memo<Key: Hashable & Sendable, Value: Sendable>: Sendable {
    private struct Entry {
        let value: Value
        let cost: Int
        var lastUse: Int
    }

    private struct State {
        var entries: [Key: Entry] = [:]
        var cost = 0
        /// Counts look-ups, and so orders the entries by their last use.
        var uses = 0
    }

    private let capacity: Int
    private let state = Guarded(State())

    /// `capacity` bounds the sum of the entries' costs.
    init(capacity: Int) { self.capacity = capacity }

    /// `compute` runs outside the lock, so two threads may both run it.
    func value(for key: Key, cost: Int = 1, compute: () -> Value) -> Value {
        let known: Entry? = state.withLock { state in
            state.uses += 1
            state.entries[key]?.lastUse = state.uses
            return state.entries[key]
        }
        if let known { return known.value }
        let value = compute()
        state.withLock { state in
            let replaced = state.entries.updateValue(
                Entry(value: value, cost: cost, lastUse: state.uses), forKey: key)
            state.cost += cost - (replaced?.cost ?? 0)
            while state.cost > capacity,
                let oldest = state.entries.min(by: { $0.value.lastUse < $1.value.lastUse })
            {
                state.entries[oldest.key] = nil
                state.cost -= oldest.value.cost
            }
        }
        return value
    }
}
