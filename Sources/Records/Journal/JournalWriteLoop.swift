import Glibc
import Support
import Telemetry

/// The work of the journal's thread. It logs each violation, stores it, retries while the store fails, and
/// prunes the store.
final class JournalWriteLoop {
    private struct Failure {
        let problem: Problem
        let time: ContinuousClock.Instant
    }

    private static let retryInterval = Duration.seconds(1)
    private static let pruningInterval = Duration.minutes(1)

    private let inbox: JournalInbox
    private let store: any JournalIntake
    private let retention: Retention
    private let log: ServerLog

    // The backlog: the records, chains and usage that the store has not yet taken.
    private var records: [ViolationRecord] = []
    private var chains: [SeenChain] = []
    /// The latest copy of each row, by its id.
    private var usage: [Int64: UsageRow] = [:]
    /// The last attempt to store the backlog, if that attempt failed.
    private var failure: Failure?
    private var loggedLosses = 0

    private var lastPruning: ContinuousClock.Instant?
    private var bytesSincePruning = 0
    private var recordsSincePruning = 0
    private var hasMoreToPrune = false

    init(inbox: JournalInbox, store: any JournalIntake, retention: Retention, log: ServerLog) {
        self.inbox = inbox
        self.store = store
        self.retention = retention
        self.log = log
    }

    func run() {
        while true {
            pruneIfDue()
            let batch = inbox.next(waitingUpTo: longestWait)
            // The log comes first, so that it has the record even if the disk never does.
            for record in batch.records { log.write(.violation, level: .warning, record.json) }
            records += batch.records
            chains += batch.chains
            addToBacklog(batch.usage)
            if batch.isLast || !isWaitingToRetry { storeBacklog() }
            shedBacklog(toBytes: batch.isLast ? 0 : inbox.capacity)
            if batch.isLast { return }
            // Bounds the rate of commits when every violation differs.
            usleep(20_000)
        }
    }

    private var longestWait: Duration {
        if hasMoreToPrune { return .zero }
        return failure == nil ? Self.pruningInterval : Self.retryInterval
    }

    private var isWaitingToRetry: Bool {
        guard let failure else { return false }
        return ContinuousClock.now < failure.time + Self.retryInterval
    }

    private func addToBacklog(_ rows: [UsageRow]) {
        for row in rows {
            if usage.count < UsageTable.rowLimit || usage[row.id] != nil {
                usage[row.id] = row
            } else {
                inbox.updateCounts { $0.lostUsage += 1 }
            }
        }
    }

    private func storeBacklog() {
        let hasRecords = !records.isEmpty || !chains.isEmpty
        guard hasRecords || !usage.isEmpty else { return }
        do throws(Problem) {
            if hasRecords { try store.append(records, chains: chains) }
            if !usage.isEmpty { try store.append(usage: Array(usage.values)) }
        } catch {
            if failure?.problem != error { report(error, as: .journalFailed) }
            failure = Failure(problem: error, time: .now)
            return
        }
        recordsSincePruning += records.count
        bytesSincePruning += records.reduce(0) { $0 + $1.violation.footprint }
        bytesSincePruning += chains.reduce(0) { $0 + $1.sighting.footprint }
        if failure != nil { log.write(.journalRecovered, level: .info, ["stored": records.count]) }
        records = []
        chains = []
        usage = [:]
        failure = nil
    }

    /// Cuts the backlog to `limit`, and counts what is lost. The earliest records stay, because they show
    /// how the trouble began.
    private func shedBacklog(toBytes limit: Int) {
        let lostRecords = records.removeAll(beyond: limit, weighing: \.violation.footprint)
        let lostChains = chains.removeAll(beyond: limit, weighing: \.sighting.footprint)
        let waiting = records.reduce(0) { $0 + $1.count }
        inbox.updateCounts { counts in
            counts.waitingViolations = waiting
            counts.lostViolations += lostRecords.reduce(0) { $0 + $1.count }
            counts.lostSightings += lostChains.count
        }
        let losses = inbox.counts.lostViolations
        guard losses > loggedLosses else { return }
        log.write(.journalLost, level: .error, ["count": losses - loggedLosses])
        loggedLosses = losses
    }

    private func pruneIfDue() {
        let isOverdue = lastPruning.map { $0 + Self.pruningInterval <= .now } ?? true
        let hasGrown = bytesSincePruning > retention.bytes / 16
        guard hasMoreToPrune || isOverdue || hasGrown else { return }
        // Removing more records than came in lets pruning catch up during a flood.
        let limit = 1000 + 2 * recordsSincePruning
        lastPruning = .now
        bytesSincePruning = 0
        recordsSincePruning = 0
        do { hasMoreToPrune = try !store.prune(to: retention, at: .now, limit: limit) } catch {
            hasMoreToPrune = false
            report(error, as: .journalPruneFailed)
        }
    }

    private func report(_ problem: Problem, as event: LogEvent) {
        log.write(event, level: .error, ["error": problem.description, "hint": problem.hint])
    }
}

extension Array {
    /// Keeps the longest prefix whose weight is within `limit`, and returns the elements that it removed.
    fileprivate mutating func removeAll(beyond limit: Int, weighing weight: (Element) -> Int) -> [Element] {
        var total = 0
        let kept = prefix { element in
            total += weight(element)
            return total <= limit
        }.count
        let removed = Array(self[kept...])
        removeSubrange(kept...)
        return removed
    }
}
