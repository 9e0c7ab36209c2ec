import EventLoop
import Journal
import Support
import Telemetry

/// Carries the journal to one sink, in order. Its bookmark moves only after a delivery, so a crash or a
/// restart may repeat a record but never skips one.
final class SinkWorker {
    private static let pageSize = 200
    private static let pauses = Duration.milliseconds(500)...Duration.seconds(30)
    private static let bookmarkInterval = Duration.milliseconds(100)

    var sink: any Sink
    private let name: String
    private let journal: SharedJournal
    private let deliveries: Deliveries
    private let loop: EventLoop
    private let bell = AsyncCondition()
    private var position: JournalPosition?
    private var storedPosition: JournalPosition?
    private var knownEnd: JournalPosition?
    private var nextBookmark = ContinuousClock.now
    /// The end of the wait that the receiver asked for with `Retry-After`.
    private var earliestAttempt = ContinuousClock.now
    private var isStopped = false
    private(set) var isFailing = false

    init(
        named name: String, to sink: any Sink, from journal: SharedJournal, deliveries: Deliveries,
        on loop: EventLoop
    ) {
        (self.name, self.sink, self.journal, self.deliveries, self.loop) = (
            name, sink, journal, deliveries, loop
        )
        deliveries.update(name) { _ in }
        loop.spawn { [self] in await run() }
    }

    var isUpToDate: Bool { storedPosition != nil && backlog(after: storedPosition) == 0 }

    func journalEnds(at end: JournalPosition) {
        knownEnd = end
        publishBacklog()
        if !isFailing, !isUpToDate { bell.notify() }
    }

    /// Cuts short a pause between attempts, unless the receiver asked for it.
    func tryNow() { bell.notify() }

    /// Cuts short any pause, since the new settings may name another receiver.
    func settingsChanged() {
        earliestAttempt = .now
        bell.notify()
    }

    func stop() {
        isStopped = true
        bell.notify()
    }

    private func run() async {
        var pause = Self.pauses.lowerBound
        while !isStopped {
            var failure: Problem?
            do throws(Problem) { try await deliverPage() } catch { failure = error }
            await storeBookmark()
            guard !isStopped else { break }
            deliveries.note(name, failure: failure)
            isFailing = failure != nil
            if isFailing {
                // The jitter keeps a fleet's replicas from all trying at the same moment.
                await wait(atMost: pause * Double.random(in: 0.75...1))
                while !isStopped, ContinuousClock.now < earliestAttempt {
                    await wait(atMost: earliestAttempt - .now + .milliseconds(1))
                }
            } else if backlog(after: position) == 0 {
                await bell.wait()
            }
            pause = isFailing ? min(pause * 2, Self.pauses.upperBound) : Self.pauses.lowerBound
        }
        deliveries.forget(name)
    }

    private func wait(atMost span: Duration) async {
        let timer = loop.after(span, bell.notify)
        await bell.wait()
        timer.cancel()
    }

    private func deliverPage() async throws(Problem) {
        let (name, known) = (name, position)
        let (start, end, entries) = try await journal.offLoop { store throws(Problem) in
            let start = if let known { known } else { try store.bookmark(named: name) }
            return (start, try store.end(), try store.entries(after: start, limit: Self.pageSize))
        }
        (position, knownEnd) = (start, end)
        if entries.isEmpty, end.distance(from: start) > 0 { advance(to: end, past: 0) }
        var (rest, limit) = (entries[...], sink.batchLimit)
        while !isStopped, case let batch = rest.prefix(limit), let last = batch.last {
            do throws(DeliveryFailure) {
                let receipt = try await sink.deliver(batch.map(\.record))
                deliveries.update(name) { $0.delivered += receipt.delivered }
                for rejection in receipt.rejections {
                    deliveries.drop(rejection.count, from: name, because: rejection.reason)
                }
            } catch {
                if case .after(let wait) = error.retry { earliestAttempt = .now + wait }
                guard error.retry == .never else { throw error.problem }
                // One record that the receiver cannot take must not take its neighbours with it.
                guard batch.count == 1 else {
                    limit = 1
                    continue
                }
                deliveries.drop(1, from: name, because: "\(error.problem), for the record \(last.record.id)")
            }
            advance(to: last.position, past: batch.count)
            rest = rest.dropFirst(batch.count)
            // A page can take a slow receiver minutes, and a restart repeats all that follows the bookmark.
            if ContinuousClock.now >= nextBookmark { await storeBookmark() }
        }
    }

    /// Any further distance is records that went before they could be sent.
    private func advance(to next: JournalPosition, past count: Int) {
        let missing = next.distance(from: position ?? next) - count
        if missing > 0 { deliveries.drop(missing, from: name, because: "the journal no longer has them") }
        position = next
        publishBacklog()
    }

    /// A failure is only a risk of repeats after a restart, and the journal reports a bad disk itself.
    private func storeBookmark() async {
        guard let position, position != storedPosition else { return }
        try? await journal.offLoop { [name] store throws(Problem) in
            try store.moveBookmark(named: name, to: position)
        }
        storedPosition = position
        nextBookmark = .now + Self.bookmarkInterval
    }

    private func backlog(after place: JournalPosition?) -> Int {
        place.flatMap { knownEnd?.distance(from: $0) } ?? 0
    }

    private func publishBacklog() {
        let count = backlog(after: position)
        deliveries.update(name) { $0.backlog = count }
    }
}
