import Dispatch
import EventLoop
import Glibc
import Support
import Telemetry

/// Writes a line for each ending of a request, relay or tunnel. Lines wait in memory for a background thread,
/// so that no request waits for a disk.
package final class AccessLog: Sendable {
    private let path: FilePath
    private let lines = Guarded(AccessLines())
    /// Locked while lines are being sent, so that `flush` returns only once earlier lines are written too.
    private let pipe: Guarded<LogPipeClient>
    private let deliveries: Deliveries

    package init(to path: FilePath, logPipes: LogPipeClients, deliveries: Deliveries) throws(Problem) {
        self.path = path
        pipe = Guarded(logPipes.accessLog)
        self.deliveries = deliveries
        deliveries.register(.accessLog)
        try startBackgroundThread(named: "access-log") { [self] in
            while true {
                usleep(100_000)
                flush()
            }
        }
    }

    package func add(_ record: ExchangeRecord) { lines.withLock { $0.add(record) } }

    package func limitQueue(toBytes limit: Int) { lines.withLock { $0.capacity = limit } }

    /// Writes what is left, unless the disk hangs.
    package func finish() {
        let done = DispatchSemaphore(value: 0)
        WorkerPool.waiting.submit { [self] in
            flush()
            done.signal()
        }
        _ = done.wait(timeout: .now() + .seconds(3))
    }

    private func flush() {
        pipe.withLock { pipe in
            let taken = lines.withLock { $0.take() }
            guard !taken.pages.isEmpty || taken.dropped > 0 else { return }
            var written = 0
            var failure: Problem?
            for page in taken.pages where failure == nil {
                do throws(Problem) {
                    try pipe.send([page.text], to: path)
                    written += page.lineCount
                } catch { failure = error }
            }
            let unwritten = taken.pages.reduce(0) { $0 + $1.lineCount } - written
            if !taken.pages.isEmpty { deliveries.noteAttempt(of: .accessLog, failure: failure) }
            deliveries.update(.accessLog) {
                $0.delivered += written
                $0.dropped += taken.dropped + unwritten
            }
        }
    }
}
