/// Merges repeats into one entry before that entry is written. The first entry for a key is due at once.
/// An entry whose key was taken within the last second is held, so a flood makes about one entry a second.
struct Coalescer<Key: Hashable, Entry> {
    private struct Pending {
        var entry: Entry
        /// The entry's place in the order of arrival.
        let order: Int
        let bytes: Int
        let due: ContinuousClock.Instant
    }

    /// How long a repeat is held. It is under a second, so that a record still reaches the disk within one.
    static var hold: Duration { .milliseconds(750) }
    /// For how long after a key is taken a new entry for that key counts as a repeat.
    private static var repeatWindow: Duration { .seconds(1) }

    /// The most bytes that the pending entries may take.
    var capacity: Int
    private var pending: [Key: Pending] = [:]
    private var pendingBytes = 0
    private var nextOrder = 0
    /// When each key was last taken. Hashes stand for the keys, which would keep certificates in memory.
    /// A collision only holds an entry for a moment.
    private var lastTaken: [Int: ContinuousClock.Instant] = [:]
    /// When the earliest pending entry is due. Nil if there is none.
    private(set) var nextDue: ContinuousClock.Instant?

    init(capacity: Int) { self.capacity = capacity }

    /// Calls `join` on the key's pending entry, or adds `first` if the key has none. Returns the pending
    /// entry, or nil if there was no room for `first`.
    mutating func add(
        _ first: Entry, for key: Key, bytes: Int, at now: ContinuousClock.Instant,
        join: (inout Entry) -> Void
    ) -> Entry? {
        if let index = pending.index(forKey: key) {
            join(&pending.values[index].entry)
            return pending.values[index].entry
        }
        guard pendingBytes + bytes <= capacity else { return nil }
        let isRepeat = lastTaken[key.hashValue].map { now - $0 < Self.repeatWindow } ?? false
        let due = isRepeat ? now + Self.hold : now
        pending[key] = Pending(entry: first, order: nextOrder, bytes: bytes, due: due)
        nextOrder += 1
        pendingBytes += bytes
        nextDue = min(nextDue ?? due, due)
        return first
    }

    /// Removes the entries that are due, and returns them in the order of their arrival.
    mutating func take(dueBy now: ContinuousClock.Instant) -> [Entry] {
        lastTaken = lastTaken.filter { now - $0.value < Self.repeatWindow }
        let due = pending.filter { $0.value.due <= now }
        for (key, taken) in due {
            pending[key] = nil
            pendingBytes -= taken.bytes
            lastTaken[key.hashValue] = now
        }
        nextDue = pending.values.lazy.map(\.due).min()
        return due.values.sorted { $0.order < $1.order }.map(\.entry)
    }
}
