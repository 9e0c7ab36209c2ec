import EventLoop
import Support

/// One connection to the journal, shared by several threads under a lock. It is opened on first use.
package final class SharedJournal: Sendable {
    private let location: JournalLocation
    private let connection = Guarded<(any JournalStore)?>(nil)

    package init(at location: JournalLocation) { self.location = location }

    /// Runs `work` on a worker thread, so that an event loop can wait for it without blocking.
    package func offLoop<Value: Sendable>(
        _ work: @escaping @Sendable (any JournalStore) throws(Problem) -> Value
    ) async throws(Problem) -> Value {
        try await WorkerPool.waiting.run { () throws(Problem) in try self.use(work) }
    }

    /// Runs `work` on the calling thread, which blocks until the connection is free.
    package func use<Value: Sendable>(_ work: @Sendable (any JournalStore) throws(Problem) -> Value)
        throws(Problem) -> Value
    {
        try connection.withLock { connection throws(Problem) in
            if let connection { return try work(connection) }
            let opened = try location.open()
            connection = opened
            return try work(opened)
        }
    }
}
