import Policy
import Support
import Telemetry

/// Records of exchanges that wait in memory to be sent on. When it is full, new ones are dropped and counted.
final class RecordQueue: Sendable {
    private struct State {
        var records: [ExchangeRecord] = []
        var bytes = 0
        var dropped = 0
        var capacity = Limits().queueBytes
    }

    private let state = Guarded(State())

    var count: Int { state.withLock { $0.records.count } }

    func limit(toBytes limit: Int) { state.withLock { $0.capacity = limit } }

    func add(_ record: ExchangeRecord) {
        var record = record
        record.path = record.boundedPath
        record.method = record.boundedMethod
        let size =
            MemoryLayout<ExchangeRecord>.stride + (record.path?.utf8.count ?? 0)
            + MemoryLayout<DialTimeline.Step>.stride * record.times.dialSteps.count
        state.withLock { [record] state in
            guard state.bytes + size <= state.capacity else {
                state.dropped += 1
                return
            }
            state.records.append(record)
            state.bytes += size
        }
    }

    /// Empties the queue. `dropped` is how many records found it full since it was last emptied.
    func take() -> (records: [ExchangeRecord], dropped: Int) {
        state.withLock { state in
            defer { state = State(capacity: state.capacity) }
            return (state.records, state.dropped)
        }
    }
}

extension ExchangeRecord {
    /// The path, cut short if a caller has made it very long.
    var boundedPath: String? { path?.cut(toBytes: 1024) }
    var boundedMethod: String? { method?.cut(toBytes: 64) }
}

extension String {
    fileprivate func cut(toBytes limit: Int) -> String {
        guard utf8.count > limit else { return self }
        // The cut moves back to the start of a character whose bytes it would part.
        let end = utf8.index(startIndex, offsetBy: limit)
        return String(unicodeScalars[..<end]) + "…"
    }
}
