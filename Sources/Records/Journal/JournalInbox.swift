import Addresses
import Dispatch
import PKI
import Support
import Telemetry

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
    /// Updates of the usage record that will never be stored.
    package internal(set) var lostUsage = 0
}

/// The queue between the event loops and the writer's thread. Its lock is never held across a system call
/// that waits.
final class JournalInbox: Sendable {
    struct Batch {
        let records: [ViolationRecord]
        let chains: [SeenChain]
        let usage: [UsageRow]
        /// The inbox is closed, and no batch follows this one.
        let isLast: Bool
    }

    private struct State {
        var records = Coalescer<Violation, ViolationRecord>(capacity: JournalInbox.defaultCapacity)
        var chains = Coalescer<Sighting, SeenChain>(capacity: JournalInbox.defaultCapacity)
        var usage = UsageTable()
        var counts = JournalCounts()
        var isClosed = false
        /// When the writer will wake by itself. Nil while it is awake, or has been told to wake.
        var wakeTime: ContinuousClock.Instant?

        var nextDue: ContinuousClock.Instant? {
            isClosed ? .now : [records.nextDue, chains.nextDue, usage.nextDue].compactMap { $0 }.min()
        }
    }

    private static let defaultCapacity = 16 << 20

    private let state = Guarded(State())
    private let wakeUp = DispatchSemaphore(value: 0)

    var counts: JournalCounts { state.withLock { $0.counts } }

    /// The most bytes of records that may wait. Chains may take as many again.
    var capacity: Int {
        get { state.withLock { $0.records.capacity } }
        set {
            state.withLock { state in
                state.records.capacity = newValue
                state.chains.capacity = newValue
            }
        }
    }

    func updateCounts(_ change: (inout JournalCounts) -> Void) { state.withLock { change(&$0.counts) } }

    /// Returns the id of the record that counts this occurrence.
    func add(_ violation: Violation) -> ViolationID {
        let time = Timestamp.now
        let key = violation.repeatKey
        let label = JournalCounts.Label(kind: violation.kind, action: violation.action)
        let first = ViolationRecord(id: ViolationID(at: time), time: time, violation: violation, count: 1)
        return update { state in
            state.counts.violations[label, default: 0] += 1
            var record: ViolationRecord?
            if !state.isClosed {
                record = state.records.add(first, for: key, bytes: violation.footprint, at: .now) {
                    $0.count += 1
                }
            }
            if record == nil { state.counts.lostViolations += 1 }
            return record?.id ?? first.id
        }
    }

    func add(_ sighting: Sighting) {
        let time = Timestamp.now
        let first = SeenChain(sighting: sighting, firstSeen: time, lastSeen: time)
        update { state in
            var seen: SeenChain?
            if !state.isClosed {
                seen = state.chains.add(first, for: sighting, bytes: sighting.footprint, at: .now) {
                    $0.lastSeen = max($0.lastSeen, time)
                }
            }
            if seen == nil { state.counts.lostSightings += 1 }
        }
    }

    func add(_ usage: [Usage]) {
        let now = ContinuousClock.now
        update { state in
            for part in usage where state.isClosed || !state.usage.add(part, at: now) {
                state.counts.lostUsage += 1
            }
        }
    }

    func close() { update { $0.isClosed = true } }

    /// Waits until something is due, or for `timeout` at most.
    func next(waitingUpTo timeout: Duration) -> Batch {
        let deadline = ContinuousClock.now + timeout
        while true {
            let wakeTime = state.withLock { state in
                let time = min(state.nextDue ?? deadline, deadline)
                state.wakeTime = time
                return time
            }
            guard wakeTime > .now else { break }
            _ = wakeUp.wait(timeout: .now() + .milliseconds(Int((wakeTime - .now).wholeMilliseconds) + 1))
        }
        return state.withLock { state in
            state.wakeTime = nil
            // The last batch looks a second ahead, to include the entries that are still being held.
            let cutoff = ContinuousClock.now + (state.isClosed ? .seconds(1) : .zero)
            return Batch(
                records: state.records.take(dueBy: cutoff), chains: state.chains.take(dueBy: cutoff),
                usage: state.usage.take(dueBy: cutoff), isLast: state.isClosed)
        }
    }

    /// Makes a change, and wakes the writer if something is now due before the writer's wake time.
    private func update<Value: Sendable>(_ change: (inout State) -> Value) -> Value {
        var mustWake = false
        let value = state.withLock { state in
            let value = change(&state)
            if let wakeTime = state.wakeTime, let due = state.nextDue, due < wakeTime {
                state.wakeTime = nil
                mustWake = true
            }
            return value
        }
        if mustWake { wakeUp.signal() }
        return value
    }
}

extension Violation {
    /// The fields that two violations must share for one to count as a repeat of the other.
    fileprivate var repeatKey: Violation {
        var key = Violation(kind: kind, action: action, detail: "")
        key.host = host
        key.port = port
        key.caller = caller
        key.rule = rule
        key.method = method
        key.path = path
        key.chain = chain
        return key
    }

    /// Roughly how many bytes of memory the violation keeps alive.
    var footprint: Int {
        let pins = (expectedPins?.count ?? 0) + (seenPins?.count ?? 0)
        let text = [detail, caller, method, path].reduce(0) { $0 + ($1?.utf8.count ?? 0) }
        return 1024 + text + 72 * pins + (chain?.footprint ?? 0)
    }
}

extension Sighting {
    var footprint: Int { 512 + chain.footprint + path.footprint }
}

extension [Certificate] {
    /// OpenSSL's parsed form is a few times the size of the DER.
    fileprivate var footprint: Int { reduce(0) { $0 + 4 * $1.der.count } }
}
