import Support

/// How the sinks have done since the process started, for any thread to update and read.
package final class Deliveries: Sendable {
    package struct Counts: Hashable, Sendable {
        package var delivered = 0
        /// Attempts that will be repeated.
        package var failures = 0
        /// What will never arrive: refused as malformed, past retention, or without room in memory.
        package var dropped = 0
        package var backlog = 0
        /// Set until an attempt succeeds.
        package var problem: Problem?
    }

    private let counts = Guarded<[String: Counts]>([:])

    package init() {}

    package var all: [(sink: String, counts: Counts)] {
        counts.withLock { $0 }.sorted { $0.key < $1.key }.map { ($0, $1) }
    }

    package func update(_ sink: String, _ change: (inout Counts) -> Void) {
        counts.withLock { change(&$0[sink, default: Counts()]) }
    }

    package func forget(_ sink: String) { counts.withLock { $0[sink] = nil } }

    package func drop(_ count: Int, from sink: String, because reason: String) {
        update(sink) { $0.dropped += count }
        ServerLog.write(.sinkDropped, level: .error, ["sink": sink, "count": count, "error": reason])
    }

    /// Counts an attempt, and logs only a change between failing and working.
    package func note(_ sink: String, failure: Problem?) {
        var earlier: Problem?
        update(sink) { counts in
            earlier = exchange(&counts.problem, with: failure)
            if failure != nil { counts.failures += 1 }
        }
        if let failure, failure != earlier {
            ServerLog.write(
                .sinkFailed, level: .error,
                ["sink": sink, "error": failure.description, "hint": failure.hint])
        } else if failure == nil, earlier != nil {
            ServerLog.write(.sinkRecovered, ["sink": sink])
        }
    }
}
