import CLinux
import Glibc
import Support
import Synchronization

/// The way into a loop from any thread, and the executor of the loop's tasks.
package final class Mailbox: TaskExecutor {
    private enum Item: Sendable {
        case job(UnownedJob)
        case message(@Sendable () -> Void)
    }

    private let wakeUp: Int32
    private let items = Guarded<[Item]>([])
    private let hasItems = Atomic(false)
    /// Tasks that other threads have made ready. They wait for the loop's next turn: if they ran as they came,
    /// a steady stream of them, such as finished signatures, would keep the loop from its sockets.
    private let jobsFromElsewhere = Guarded<[UnownedJob]>([])
    private let thread = pthread_self()

    init(wakeUp: Int32) { self.wakeUp = wakeUp }

    var isOnLoopThread: Bool { pthread_equal(thread, pthread_self()) != 0 }

    package func enqueue(_ job: consuming ExecutorJob) {
        let job = UnownedJob(job)
        guard !isOnLoopThread else { return add(.job(job)) }
        let isFirst = jobsFromElsewhere.withLock { jobs in
            jobs.append(job)
            return jobs.count == 1
        }
        if isFirst { linux_ring(wakeUp) }
    }

    package func post(_ message: @escaping @Sendable () -> Void) { add(.message(message)) }

    private func add(_ item: Item) {
        items.withLock { $0.append(item) }
        guard !hasItems.exchange(true, ordering: .releasing) else { return }
        // On its own thread the loop looks here before it sleeps.
        if !isOnLoopThread { linux_ring(wakeUp) }
    }

    /// Runs the tasks that other threads have made ready so far. Call it once a turn.
    func runJobsFromElsewhere() {
        for job in jobsFromElsewhere.withLock({ exchange(&$0, with: []) }) {
            job.runSynchronously(on: asUnownedTaskExecutor())
        }
    }

    /// Runs the messages and the loop's own tasks that have arrived, and says whether any had.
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
