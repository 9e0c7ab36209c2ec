import Addresses
import Dispatch
import EventLoop
import Glibc
import Journal
import Policy
import Support
import Synchronization
import Telemetry
import Upstream

/// Writes a line for each request or relay. Lines wait in memory for a background thread, so that no
/// request waits for a disk. When the queue is full, new lines are dropped and counted.
package final class AccessLog: Sendable {
    private struct State {
        var records: [ExchangeRecord] = []
        var bytes = 0
        var dropped = 0
    }

    private static let linesPerMessage = 1000
    private static let pathLimit = 1024

    private let path: FilePath
    private let state = Guarded(State())
    private let capacity = Atomic(Limits().queueBytes)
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

    package func add(_ record: ExchangeRecord) {
        // A request that could not be read far enough to name a host has no line.
        guard record.endpoint != nil else { return }
        var record = record
        if let path = record.path, path.utf8.count > Self.pathLimit {
            record.path = String(decoding: path.utf8.prefix(Self.pathLimit), as: UTF8.self) + "…"
        }
        let size = MemoryLayout<ExchangeRecord>.stride + (record.path?.utf8.count ?? 0)
        state.withLock {
            guard $0.bytes + size <= capacity.load(ordering: .relaxed) else {
                $0.dropped += 1
                return
            }
            $0.records.append(record)
            $0.bytes += size
        }
    }

    package func limitQueue(toBytes limit: Int) { capacity.store(limit, ordering: .relaxed) }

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
            let taken = state.withLock { state in
                defer { state = State() }
                return state
            }
            guard !taken.records.isEmpty else { return }
            var written = 0
            var failure: Problem?
            while written < taken.records.count, failure == nil {
                let page = taken.records[written...].prefix(Self.linesPerMessage)
                do throws(Problem) {
                    try pipe.send([page.map(\.json).lines], to: path)
                    written += page.count
                } catch { failure = error }
            }
            deliveries.noteAttempt(of: .accessLog, failure: failure)
            deliveries.update(.accessLog) {
                $0.delivered += written
                $0.dropped += taken.dropped + taken.records.count - written
            }
        }
    }
}

extension ExchangeRecord {
    fileprivate var json: JSON {
        [
            "time": time?.precise, "client": client, "caller": caller, "host": endpoint?.host,
            "port": endpoint.map { Int($0.port) },
            "identity": identity, "method": method, "path": path, "status": status, "refusal": refusal,
            "bytes_up": bytesUp, "bytes_down": bytesDown,
            "duration_ms": times.millisecondsInAll.map(Int.init),
        ]
    }
}
