import Glibc
import Support
import Telemetry

/// The work of the journal's thread: log, store, try again, prune.
final class JournalWriteLoop {
    private let inbox: JournalInbox
    private let store: any JournalIntake
    private let retention: Retention
    private let log: ServerLog

    /// What the store has not yet taken.
    private var records: [ViolationRecord] = []
    private var chains: [SeenChain] = []
    private var failure: (problem: Problem, at: ContinuousClock.Instant)?
    private var lastPruning: ContinuousClock.Instant?
    private var bytesSincePruning = 0
    private var recordsSincePruning = 0
    private var isPruning = false
    private var announcedLosses = 0

    init(inbox: JournalInbox, store: any JournalIntake, retention: Retention, log: ServerLog) {
        self.inbox = inbox
        self.store = store
        self.retention = retention
        self.log = log
    }

    func run() {
        while true {
            pruneIfDue()
            let batch = inbox.next(
                waitingUpTo: isPruning ? .zero : failure == nil ? .minutes(1) : .seconds(1))
            // The log comes first, so that it has the record even if the disk never does.
            for record in batch.records { log.write(.violation, level: .warning, record.json) }
            records += batch.records
            chains += batch.chains
            if batch.isLast || failure.map({ $0.at + .seconds(1) <= .now }) ?? true { storeBacklog() }
            shedBacklog(toBytes: batch.isLast ? 0 : inbox.capacity)
            if batch.isLast { return }
            // Bounds the rate of commits when every violation differs.
            usleep(20_000)
        }
    }

    private func storeBacklog() {
        guard !records.isEmpty || !chains.isEmpty else { return }
        do { try store.append(records, chains: chains) } catch {
            if failure?.problem != error { report(error, as: .journalFailed) }
            failure = (error, .now)
            return
        }
        recordsSincePruning += records.count
        bytesSincePruning += records.reduce(0) { $0 + $1.violation.footprint }
        bytesSincePruning += chains.reduce(0) { $0 + $1.sighting.footprint }
        if failure != nil { log.write(.journalRecovered, level: .info, ["stored": records.count]) }
        (records, chains, failure) = ([], [], nil)
    }

    /// Keeps the earliest, which show how the trouble began, and accounts for the rest.
    private func shedBacklog(toBytes limit: Int) {
        let lostRecords = records.removeAll(beyond: limit, weighing: \.violation.footprint)
        let lostChains = chains.removeAll(beyond: limit, weighing: \.sighting.footprint)
        let waiting = records.reduce(0) { $0 + $1.count }
        inbox.count { counts in
            counts.waitingViolations = waiting
            counts.lostViolations += lostRecords.reduce(0) { $0 + $1.count }
            counts.lostSightings += lostChains.count
        }
        let losses = inbox.counts.lostViolations
        guard losses > announcedLosses else { return }
        log.write(.journalLost, level: .error, ["count": losses - announcedLosses])
        announcedLosses = losses
    }

    private func pruneIfDue() {
        let isStale = lastPruning.map { $0 + .minutes(1) <= .now } ?? true
        guard isPruning || isStale || bytesSincePruning > retention.bytes / 16 else { return }
        // More than came in, so that it gains on a storm.
        let limit = 1000 + 2 * recordsSincePruning
        (lastPruning, bytesSincePruning, recordsSincePruning, isPruning) = (.now, 0, 0, false)
        do { isPruning = try !store.prune(to: retention, at: .now, limit: limit) } catch {
            report(error, as: .journalPruneFailed)
        }
    }

    private func report(_ problem: Problem, as event: LogEvent) {
        log.write(event, level: .error, ["error": problem.description, "hint": problem.hint])
    }
}

extension Array {
    fileprivate mutating func removeAll(beyond limit: Int, weighing weight: (Element) -> Int) -> [Element] {
        var total = 0
        let kept = prefix { element in
            total += weight(element)
            return total <= limit
        }.count
        defer { removeSubrange(kept...) }
        return Array(self[kept...])
    }
}
