import EventLoop
import Support

/// A connection to the journal that threads take turns at. It is opened at its first use.
package final class SharedJournal: Sendable {
    private let location: JournalLocation
    private let connection = Guarded<(any JournalStore)?>(nil)

    package init(at location: JournalLocation) { self.location = location }

    package func offLoop<Value: Sendable>(
        _ work: @escaping @Sendable (any JournalStore) throws(Problem) -> Value
    ) async throws(Problem) -> Value {
        try await WorkerPool.waiting.run { () throws(Problem) in try self.use(work) }
    }

    /// It blocks.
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
