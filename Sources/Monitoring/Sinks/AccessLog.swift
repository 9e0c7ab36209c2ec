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

/// A line for each request or relay. Lines wait in memory for a thread of their own, and past a bound
/// they are dropped and counted, so that no request waits for a disk.
package final class AccessLog: Sendable {
    private struct State {
        var records: [AccessRecord] = []
        var bytes = 0
        var dropped = 0
    }

    private static let name = "access_log"
    private static let pathLimit = 1024

    private let path: FilePath
    private let state = Guarded(State())
    private let capacity = Atomic(Limits().queueBytes)
    /// Held while lines are on their way, so that `flush` returns only when earlier ones are out.
    private let outlet: Guarded<LogPipeClient>
    private let deliveries: Deliveries

    package init(to path: FilePath, outlets: LogPipeClients, deliveries: Deliveries) throws(Problem) {
        self.path = path
        outlet = Guarded(outlets.accessLog)
        self.deliveries = deliveries
        deliveries.update(Self.name) { _ in }
        try startBackgroundThread(named: "access-log") { [self] in
            while true {
                usleep(100_000)
                flush()
            }
        }
    }

    package func add(_ record: AccessRecord) {
        var record = record
        if let path = record.path, path.utf8.count > Self.pathLimit {
            record.path = String(decoding: path.utf8.prefix(Self.pathLimit), as: UTF8.self) + "…"
        }
        let size = MemoryLayout<AccessRecord>.stride + (record.path?.utf8.count ?? 0)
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
        outlet.withLock { outlet in
            let taken = state.withLock { state in
                defer { state = State() }
                return state
            }
            guard !taken.records.isEmpty else { return }
            var (written, failure) = (0, Problem?.none)
            while written < taken.records.count, failure == nil {
                let page = taken.records[written...].prefix(1000)
                do throws(Problem) {
                    try outlet.send([page.map(\.json).lines], to: path)
                    written += page.count
                } catch { failure = error }
            }
            deliveries.note(Self.name, failure: failure)
            deliveries.update(Self.name) {
                $0.delivered += written
                $0.dropped += taken.dropped + taken.records.count - written
            }
        }
    }
}

extension AccessRecord {
    fileprivate var json: JSON {
        [
            "time": time.precise, "client": client, "caller": caller, "host": endpoint.host,
            "port": Int(endpoint.port),
            "identity": identity, "method": method, "path": path, "status": status, "refusal": refusal,
            "bytes_up": bytesUp, "bytes_down": bytesDown, "duration_ms": Int(milliseconds),
        ]
    }
}
