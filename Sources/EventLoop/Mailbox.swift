import CUV
import Synchronization

/// The way into a loop from any thread, and the executor of the loop's tasks.
package final class Mailbox: TaskExecutor {
    private enum Item: Sendable {
        case job(UnownedJob)
        case message(@Sendable () -> Void)
    }

    /// libuv allows `uv_async_send` from any thread.
    nonisolated(unsafe) let wake: UnsafeMutablePointer<uv_async_t>
    private let items = Mutex<[Item]>([])
    private let hasItems = Atomic(false)
    private let thread = pthread_self()

    init(wake: UnsafeMutablePointer<uv_async_t>) { self.wake = wake }

    package func enqueue(_ job: consuming ExecutorJob) { add(.job(UnownedJob(job))) }

    package func post(_ message: @escaping @Sendable () -> Void) { add(.message(message)) }

    private func add(_ item: Item) {
        items.withLock { $0.append(item) }
        hasItems.store(true, ordering: .releasing)
        // On its own thread the loop looks here before it sleeps.
        if pthread_equal(thread, pthread_self()) == 0 { uv_async_send(wake) }
    }

    /// Runs what has arrived, and says whether anything had.
    func deliver() -> Bool {
        guard hasItems.load(ordering: .relaxed), hasItems.exchange(false, ordering: .acquiring) else {
            return false
        }
        for item in items.withLock({ exchange(&$0, with: []) }) {
            switch item {
            case .job(let job): job.runSynchronously(on: asUnownedTaskExecutor())
            case .message(let message): message()
            }
        }
        return true
    }
}

/// A reference to one of a loop's objects that any thread may hold, and only that loop can open.
package struct LoopBound<Value: SendableMetatype>: Sendable {
    private nonisolated(unsafe) let value: Value
    private let mailbox: Mailbox

    package init(_ value: Value, on loop: EventLoop) {
        self.value = value
        mailbox = loop.mailbox
    }

    package func post(_ body: @escaping @Sendable (Value) -> Void) {
        mailbox.post { [self] in body(value) }
    }
}
