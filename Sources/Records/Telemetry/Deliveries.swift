import Support

/// How the sinks have done since the process started, for any thread to update and read.
package final class Deliveries: Sendable {
    package struct Counts: Hashable, Sendable {
        package var delivered = 0
        /// Attempts that will be repeated.
        package var failures = 0
        /// Records that will never arrive: rejected by the receiver, past retention, or without room in
        /// memory.
        package var dropped = 0
        /// Records in the journal that the sink has yet to take.
        package var backlog = 0
        /// Why the last attempt failed. Nil if it succeeded.
        package var problem: Problem?
    }

    private let counts = Guarded<[SinkName: Counts]>([:])

    package init() {}

    /// Every sink's counts, in order of name.
    package var all: [(sink: SinkName, counts: Counts)] {
        counts.withLock { $0 }
            .map { (sink: $0.key, counts: $0.value) }
            .sorted { $0.sink.description < $1.sink.description }
    }

    /// Lists a sink, with counts of zero, before its first delivery.
    package func register(_ sink: SinkName) { update(sink) { _ in } }

    package func forget(_ sink: SinkName) { counts.withLock { $0[sink] = nil } }

    package func update(_ sink: SinkName, _ change: (inout Counts) -> Void) {
        counts.withLock { change(&$0[sink, default: Counts()]) }
    }

    package func drop(_ count: Int, from sink: SinkName, because reason: String) {
        update(sink) { $0.dropped += count }
        ServerLog.write(.sinkDropped, level: .error, ["sink": sink, "count": count, "error": reason])
    }

    /// Counts an attempt to deliver. Only a new kind of failure, or a recovery, is logged.
    package func noteAttempt(of sink: SinkName, failure: Problem?) {
        var earlier: Problem?
        update(sink) { counts in
            earlier = counts.problem
            counts.problem = failure
            if failure != nil { counts.failures += 1 }
        }
        guard failure != earlier else { return }
        if let failure {
            ServerLog.write(
                .sinkFailed, level: .error,
                ["sink": sink, "error": failure.description, "hint": failure.hint])
        } else {
            ServerLog.write(.sinkRecovered, ["sink": sink])
        }
    }
}
