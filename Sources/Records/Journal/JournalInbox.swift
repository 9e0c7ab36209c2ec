import Addresses
import Dispatch
import PKI
import Support

/// What the journal has been told since the process started, for metrics.
package struct JournalCounts: Hashable, Sendable {
    package struct Label: Hashable, Sendable {
        package let kind: ViolationKind
        package let action: Violation.Action
    }

    /// Every occurrence, stored or not.
    package internal(set) var violations: [Label: Int] = [:]
    /// Occurrences that the store refused, and that wait in memory for another try.
    package internal(set) var waitingViolations = 0
    /// Occurrences that will never be stored.
    package internal(set) var lostViolations = 0
    package internal(set) var lostSightings = 0
}

/// Where event loops leave things for the writer's thread. Its lock is never held across a system call
/// that waits.
final class JournalInbox: Sendable {
    struct Batch {
        let records: [ViolationRecord]
        let chains: [SeenChain]
        let isLast: Bool
    }

    private struct State {
        var records = Coalescer<Violation, ViolationRecord>(capacity: JournalInbox.usualCapacity)
        var chains = Coalescer<Sighting, SeenChain>(capacity: JournalInbox.usualCapacity)
        var counts = JournalCounts()
        var isClosed = false
        /// When the writer will wake unprompted; nil while it is awake.
        var alarm: ContinuousClock.Instant?

        var nextDue: ContinuousClock.Instant? {
            isClosed ? .now : [records.nextDue, chains.nextDue].compactMap { $0 }.min()
        }
    }

    private static let usualCapacity = 16 << 20

    private let state = Guarded(State())
    private let bell = DispatchSemaphore(value: 0)

    var counts: JournalCounts { state.withLock { $0.counts } }

    /// In bytes, for records and again for chains.
    var capacity: Int {
        get { state.withLock { $0.records.capacity } }
        set { state.withLock { ($0.records.capacity, $0.chains.capacity) = (newValue, newValue) } }
    }

    func count(_ change: (inout JournalCounts) -> Void) { state.withLock { change(&$0.counts) } }

    func add(_ violation: Violation) -> ViolationID {
        let (key, time) = (violation.repeatKey, Timestamp.now)
        let first = ViolationRecord(id: ViolationID(at: time), time: time, violation: violation, count: 1)
        return update { state in
            state.counts.violations[.init(kind: violation.kind, action: violation.action), default: 0] += 1
            let record =
                state.isClosed
                ? nil
                : state.records.add(first, for: key, bytes: violation.footprint, at: .now) { $0.count += 1 }
            if record == nil { state.counts.lostViolations += 1 }
            return record?.id ?? first.id
        }
    }

    func add(_ sighting: Sighting) {
        let time = Timestamp.now
        let first = SeenChain(sighting: sighting, firstSeen: time, lastSeen: time)
        update { state in
            let seen =
                state.isClosed
                ? nil
                : state.chains.add(first, for: sighting, bytes: sighting.footprint, at: .now) {
                    $0.lastSeen = max($0.lastSeen, time)
                }
            if seen == nil { state.counts.lostSightings += 1 }
        }
    }

    func close() { update { $0.isClosed = true } }

    /// Waits until something is due, or for `timeout` at most.
    func next(waitingUpTo timeout: Duration) -> Batch {
        let limit = ContinuousClock.now + timeout
        while true {
            let alarm = state.withLock { state in
                state.alarm = min(state.nextDue ?? limit, limit)
                return state.alarm ?? limit
            }
            guard alarm > .now else { break }
            _ = bell.wait(timeout: .now() + .milliseconds(Int((alarm - .now).wholeMilliseconds) + 1))
        }
        return state.withLock { state in
            state.alarm = nil
            let now = ContinuousClock.now + (state.isClosed ? .seconds(1) : .zero)
            return Batch(
                records: state.records.take(dueBy: now), chains: state.chains.take(dueBy: now),
                isLast: state.isClosed)
        }
    }

    /// Makes a change, and wakes the writer if it would now oversleep.
    private func update<Value: Sendable>(_ change: (inout State) -> Value) -> Value {
        let (value, rings) = state.withLock { state in
            let value = change(&state)
            guard let alarm = state.alarm, let due = state.nextDue, due < alarm else { return (value, false) }
            state.alarm = nil
            return (value, true)
        }
        if rings { bell.signal() }
        return value
    }
}

extension Violation {
    /// What repeats have in common.
    fileprivate var repeatKey: Violation {
        var key = Violation(kind: kind, action: action, detail: "")
        (key.host, key.port, key.caller, key.rule, key.chain) = (host, port, caller, rule, chain)
        return key
    }

    /// Roughly the memory that it keeps alive.
    var footprint: Int {
        let pins = (expectedPins?.count ?? 0) + (seenPins?.count ?? 0)
        return 1024 + detail.utf8.count + (caller?.utf8.count ?? 0) + 72 * pins + (chain?.footprint ?? 0)
    }
}

extension Sighting {
    var footprint: Int { 512 + chain.footprint + path.footprint }
}

extension [Certificate] {
    /// OpenSSL's parsed form is a few times the size of the DER.
    fileprivate var footprint: Int { reduce(0) { $0 + 4 * $1.der.count } }
}
