import EventLoop
import Journal
import Support
import Telemetry

/// Delivers the journal to one sink, in order. Its bookmark moves only after a delivery, so a crash or a
/// restart may repeat a record but never skips one.
final class SinkWorker {
    private static let pageSize = 200
    /// The pause after a failure doubles from the shortest of these to the longest.
    private static let pauses = Duration.milliseconds(500)...Duration.seconds(30)
    private static let bookmarkInterval = Duration.milliseconds(100)

    var sink: any Sink
    private let name: SinkName
    private let journal: SharedJournal
    private let deliveries: Deliveries
    private let loop: EventLoop
    private let wakeUp = AsyncCondition()
    /// How far the sink has got. Nil until the bookmark has been read.
    private var position: JournalPosition?
    /// The position that was last written to the bookmark.
    private var storedPosition: JournalPosition?
    /// Where the journal ended when it was last looked at.
    private var knownEnd: JournalPosition?
    private var nextBookmarkTime = ContinuousClock.now
    /// The end of the wait that the receiver asked for with `Retry-After`.
    private var earliestAttempt = ContinuousClock.now
    private var isStopped = false
    private(set) var isFailing = false

    init(
        named name: SinkName, to sink: any Sink, from journal: SharedJournal, deliveries: Deliveries,
        on loop: EventLoop
    ) {
        self.name = name
        self.sink = sink
        self.journal = journal
        self.deliveries = deliveries
        self.loop = loop
        deliveries.register(name)
        loop.spawn { [self] in await run() }
    }

    var isUpToDate: Bool { storedPosition != nil && backlog(after: storedPosition) == 0 }

    func journalEnds(at end: JournalPosition) {
        knownEnd = end
        publishBacklog()
        if !isFailing, !isUpToDate { wakeUp.notify() }
    }

    /// Cuts short a pause between attempts, unless the receiver asked for it.
    func tryNow() { wakeUp.notify() }

    /// Cuts short any pause, since the new settings may name another receiver.
    func settingsChanged() {
        earliestAttempt = .now
        wakeUp.notify()
    }

    func stop() {
        isStopped = true
        wakeUp.notify()
    }

    private func run() async {
        var pause = Self.pauses.lowerBound
        while !isStopped {
            var failure: Problem?
            do throws(Problem) { try await deliverPage() } catch { failure = error }
            await storeBookmark()
            guard !isStopped else { break }
            deliveries.noteAttempt(of: name, failure: failure)
            isFailing = failure != nil
            if isFailing {
                await waitBeforeRetry(pause)
                pause = min(pause * 2, Self.pauses.upperBound)
            } else {
                if backlog(after: position) == 0 { await wakeUp.wait() }
                pause = Self.pauses.lowerBound
            }
        }
        deliveries.forget(name)
    }

    private func waitBeforeRetry(_ pause: Duration) async {
        // The jitter keeps a fleet's replicas from all trying at the same moment.
        await wait(atMost: pause * Double.random(in: 0.75...1))
        while !isStopped, ContinuousClock.now < earliestAttempt {
            await wait(atMost: earliestAttempt - .now + .milliseconds(1))
        }
    }

    private func wait(atMost span: Duration) async {
        let timer = loop.after(span, wakeUp.notify)
        await wakeUp.wait()
        timer.cancel()
    }

    /// Reads the next entries from the journal, and notes where the journal ends.
    private func readPage() async throws(Problem) -> [JournalEntry] {
        let page = try await journal.offLoop { [name, position] store throws(Problem) in
            let start = if let position { position } else { try store.bookmark(named: name.description) }
            let end = try store.end()
            return (start: start, end: end, entries: try store.entries(after: start, limit: Self.pageSize))
        }
        position = page.start
        knownEnd = page.end
        let wasAllPruned = page.entries.isEmpty && page.end.distance(from: page.start) > 0
        if wasAllPruned { advance(to: page.end, past: 0) }
        return page.entries
    }

    private func deliverPage() async throws(Problem) {
        var rest = ArraySlice(try await readPage())
        var limit = sink.batchLimit
        while !isStopped {
            let batch = rest.prefix(limit)
            guard let last = batch.last else { return }
            do throws(DeliveryFailure) {
                let receipt = try await sink.deliver(batch.map(\.record))
                deliveries.update(name) { $0.delivered += receipt.delivered }
                for rejection in receipt.rejections {
                    deliveries.drop(rejection.count, from: name, because: rejection.reason)
                }
            } catch {
                if case .after(let wait) = error.retry { earliestAttempt = .now + wait }
                guard error.retry == .never else { throw error.problem }
                // A rejected batch is sent again one record at a time, so that only the bad record is
                // dropped.
                guard batch.count == 1 else {
                    limit = 1
                    continue
                }
                deliveries.drop(1, from: name, because: "\(error.problem), for the record \(last.record.id)")
            }
            advance(to: last.position, past: batch.count)
            rest = rest.dropFirst(batch.count)
            // A page can take a slow receiver minutes, and a restart repeats all that follows the bookmark.
            if ContinuousClock.now >= nextBookmarkTime { await storeBookmark() }
        }
    }

    /// Moves to `next` after handling `count` records. Any other records up to there were pruned unsent.
    private func advance(to next: JournalPosition, past count: Int) {
        let missing = next.distance(from: position ?? next) - count
        if missing > 0 { deliveries.drop(missing, from: name, because: "the journal no longer has them") }
        position = next
        publishBacklog()
    }

    /// Errors are ignored: the worst result is repeats after a restart, and the journal reports a bad disk.
    private func storeBookmark() async {
        guard let position, position != storedPosition else { return }
        try? await journal.offLoop { [name] store throws(Problem) in
            try store.moveBookmark(named: name.description, to: position)
        }
        storedPosition = position
        nextBookmarkTime = .now + Self.bookmarkInterval
    }

    private func backlog(after place: JournalPosition?) -> Int {
        place.flatMap { knownEnd?.distance(from: $0) } ?? 0
    }

    private func publishBacklog() {
        let count = backlog(after: position)
        deliveries.update(name) { $0.backlog = count }
    }
}
