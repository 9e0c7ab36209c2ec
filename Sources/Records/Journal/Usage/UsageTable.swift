import Support
import Telemetry

/// The rows that this process is still adding to, and which of them have yet to be stored.
struct UsageTable {
    private struct Slot: Hashable {
        let hour: Timestamp
        var use: Use
    }

    private struct CallerHour: Hashable {
        let hour: Timestamp
        let caller: String?
    }

    /// Beyond this many rows in an hour, a caller's further hosts are counted together. A caller that reaches
    /// any number of hosts therefore pushes out no other caller's rows, and no use of an identity is lost.
    static let rowsPerCallerHour = 2000
    /// The most rows that may wait for a disk that fails.
    static let rowLimit = 100_000
    /// The least time between two writes.
    private static let writeInterval = Duration.seconds(1)

    private var rows: [Slot: UsageRow] = [:]
    private var rowCounts: [CallerHour: Int] = [:]
    private var changed: Set<Slot> = []
    private var lastTaken: ContinuousClock.Instant?
    private var latestHour = Timestamp(seconds: 0)
    /// When the changed rows should be stored. Nil if there are none.
    private(set) var nextDue: ContinuousClock.Instant?

    /// Returns whether there was room.
    mutating func add(_ usage: Usage, at now: ContinuousClock.Instant) -> Bool {
        var slot = Slot(hour: usage.hour, use: usage.use)
        let callerHour = CallerHour(hour: slot.hour, caller: slot.use.caller)
        if rows[slot] == nil, rowCounts[callerHour, default: 0] >= Self.rowsPerCallerHour {
            slot.use.endpoint = nil
        }
        if let index = rows.index(forKey: slot) {
            rows.values[index].usage.add(usage)
        } else {
            guard rows.count < Self.rowLimit else { return false }
            var row = UsageRow(id: .random(in: 0 ... .max), usage: usage)
            row.usage.use = slot.use
            rows[slot] = row
            rowCounts[callerHour, default: 0] += 1
        }
        changed.insert(slot)
        if nextDue == nil { nextDue = lastTaken.map { max(now, $0 + Self.writeInterval) } ?? now }
        return true
    }

    /// The rows that have changed since the last call, if they are due.
    mutating func take(dueBy now: ContinuousClock.Instant) -> [UsageRow] {
        guard let due = nextDue, due <= now else { return [] }
        let taken = changed.compactMap { rows[$0] }
        let hour = changed.map(\.hour).max() ?? latestHour
        changed = []
        nextDue = nil
        lastTaken = now
        // Usage that still comes for an hour that has been forgotten makes a second row, and the two add up.
        if hour != latestHour {
            latestHour = hour
            rows = rows.filter { $0.key.hour == hour }
            rowCounts = rowCounts.filter { $0.key.hour == hour }
        }
        return taken
    }
}
