/// Gathers repeats into one entry before it is written. The first of its kind is due at once. A repeat
/// of something just taken is held, so that a storm makes about one entry a second.
struct Coalescer<Key: Hashable, Entry> {
    private struct Open {
        var entry: Entry
        let order: Int
        let bytes: Int
        let due: ContinuousClock.Instant
    }

    /// Leaves time within the second to reach the disk.
    static var hold: Duration { .milliseconds(750) }

    /// In bytes.
    var capacity: Int
    private var open: [Key: Open] = [:]
    private var opened = 0
    private var bytes = 0
    /// By hash, which keeps nothing alive. A collision only holds an entry for a moment.
    private var lastTaken: [Int: ContinuousClock.Instant] = [:]
    private(set) var nextDue: ContinuousClock.Instant?

    init(capacity: Int) { self.capacity = capacity }

    /// Joins the key's open entry, or opens `first` as one. Returns that entry, or nil if there is no room.
    mutating func add(
        _ first: Entry, for key: Key, bytes size: Int, at now: ContinuousClock.Instant,
        join: (inout Entry) -> Void
    ) -> Entry? {
        if let index = open.index(forKey: key) {
            join(&open.values[index].entry)
            return open.values[index].entry
        }
        guard bytes + size <= capacity else { return nil }
        let isRepeat = lastTaken[key.hashValue].map { now - $0 < .seconds(1) } ?? false
        let due = isRepeat ? now + Self.hold : now
        open[key] = Open(entry: first, order: opened, bytes: size, due: due)
        opened += 1
        bytes += size
        nextDue = min(nextDue ?? due, due)
        return first
    }

    /// Closes the entries that are due, and returns them in the order of their opening.
    mutating func take(dueBy now: ContinuousClock.Instant) -> [Entry] {
        lastTaken = lastTaken.filter { now - $0.value < .seconds(1) }
        let due = open.filter { $0.value.due <= now }
        for (key, taken) in due {
            open[key] = nil
            bytes -= taken.bytes
            lastTaken[key.hashValue] = now
        }
        nextDue = open.values.lazy.map(\.due).min()
        return due.values.sorted { $0.order < $1.order }.map(\.entry)
    }
}
