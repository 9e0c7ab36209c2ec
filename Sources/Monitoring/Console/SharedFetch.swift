import EventLoop
import Support

/// A value that must be fetched from a disk or another process. Concurrent readers share one fetch, and
/// each waits only until its timeout, so health checks and scrapes are answered even when the source hangs.
final class SharedFetch<Value: Sendable> {
    private let loop: EventLoop
    private let timeout: Duration
    private let fetch: @Sendable (_ earlier: Value?) -> Value
    private let changed = AsyncCondition()
    private var latest: Value?
    // How many fetches have begun and finished. At most one runs at a time.
    private var begun = 0
    private var finished = 0

    init(
        on loop: EventLoop, timeout: Duration = .seconds(2),
        fetch: @escaping @Sendable (_ earlier: Value?) -> Value
    ) {
        self.loop = loop
        self.timeout = timeout
        self.fetch = fetch
    }

    /// Returns the latest value, which is fresh if its fetch began after this call and finished in time.
    func read() async -> (latest: Value?, isFresh: Bool) {
        let wanted = begun + 1
        var isLate = false
        let timer = loop.after(timeout) { [changed] in
            isLate = true
            changed.notify()
        }
        defer { timer.cancel() }
        while finished < wanted, !isLate {
            if finished == begun { begin() }
            await changed.wait()
        }
        return (latest, finished >= wanted)
    }

    private func begin() {
        begun += 1
        loop.spawn { [self] in
            latest = await WorkerPool.waiting.run { [fetch, latest] in fetch(latest) }
            finished += 1
            changed.notify()
        }
    }
}
