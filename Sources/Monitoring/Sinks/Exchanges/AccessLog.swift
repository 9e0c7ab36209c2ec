import Addresses
import Dispatch
import EventLoop
import Glibc
import Policy
import Support
import Telemetry

/// Writes a line for each ending of a request, relay or tunnel. Lines wait in memory for a background thread,
/// so that no request waits for a disk.
package final class AccessLog: Sendable {
    private static let linesPerMessage = 1000

    private let path: FilePath
    private let queue = RecordQueue()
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

    package func add(_ record: ExchangeRecord) { queue.add(record) }

    package func limitQueue(toBytes limit: Int) { queue.limit(toBytes: limit) }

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
            let taken = queue.take()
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
        let main: JSON = [
            "time": time?.precise, "client": client, "caller": caller, "host": endpoint?.host,
            "port": endpoint.map { Int($0.port) },
            "identity": identity, "method": method, "path": path, "status": status, "refusal": refusal,
            "bytes_up": bytesUp, "bytes_down": bytesDown,
            "duration_ms": times.millisecondsInAll.map(Int.init),
        ]
        let context: JSON = [
            "kind": kind.rawValue, "rule": partner?.partner, "address": address, "credentials": credentials,
            "trace_id": trace?.id,
        ]
        return main.adding(times.phaseFields).adding(context)
    }
}

extension ExchangeTimes {
    /// `wait_ms` and the like, for each phase but the total. One that did not take place is null.
    var phaseFields: JSON {
        var lengths: [ExchangePhase: Int64] = [:]
        forEachPhase { lengths[$0] = $1 }
        let phases = ExchangePhase.allCases.filter { $0 != .total }
        return .object(phases.map { ("\($0.name)_ms", lengths[$0].map(JSON.integer) ?? .null) })
    }
}
