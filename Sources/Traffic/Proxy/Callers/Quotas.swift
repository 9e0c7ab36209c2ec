import EventLoop
import Policy
import Support
import Synchronization

/// Allows so many events a second, and a burst of more.
struct TokenBucket {
    /// How much of the burst has been used, in thousandths of an event.
    private var debt: Int64 = 0
    private var updated: Int64 = 0

    mutating func take(rate: Int, burst: Int, atMilliseconds now: Int64) -> Bool {
        // Loops read the clock at different moments, so it may seem to go back.
        let elapsed = min(max(now - updated, 0), 3_600_000)
        debt = max(debt - elapsed * Int64(rate), 0)
        updated = max(now, updated)
        guard debt + 1000 <= Int64(burst) * 1000 else { return false }
        debt += 1000
        return true
    }
}

/// What each caller is using, over all loops.
final class Quotas: Sendable {
    private let connections = Guarded<[CallerName: Int]>([:])
    private let requests = Guarded<[CallerName: TokenBucket]>([:])
    private let allConnections = Atomic(0)
    /// The size of the bodies that are held whole for a step.
    let heldBytes = Atomic(0)

    /// Counts one more connection, and says whether it is within the limit.
    func open(limit: Int) -> Bool { allConnections.add(1, ordering: .relaxed).newValue <= limit }
    func close() { allConnections.subtract(1, ordering: .relaxed) }

    func takeSlot(for caller: Caller) -> Bool {
        connections.withLock { counts in
            guard counts[caller.name, default: 0] < caller.connectionLimit ?? .max else { return false }
            counts[caller.name, default: 0] += 1
            return true
        }
    }

    func releaseSlot(of name: CallerName) {
        connections.withLock { counts in counts[name] = counts[name].flatMap { $0 > 1 ? $0 - 1 : nil } }
    }

    func takeRequest(for name: CallerName, rate: Int, at now: Moment) -> Bool {
        requests.withLock {
            $0[name, default: TokenBucket()].take(rate: rate, burst: rate, atMilliseconds: now.milliseconds)
        }
    }
}
