import CLinux
import Dispatch
import Glibc
import Support
import Synchronization

package var usableCores: Int { Int(linux_usable_cores()) }

/// Threads for work that would stall a loop. It grows on demand, so one slow job delays no other.
package final class WorkerPool: Sendable {
    /// Work that keeps a core busy, such as checking signatures.
    package static let computing = WorkerPool(limit: max(4, usableCores))
    /// Work that mostly waits, such as asking for a signature.
    package static let waiting = WorkerPool(limit: 128)

    private struct State {
        var queue: ArraySlice<@Sendable () -> Void> = []
        var threads = 0
        var unfinished = 0
    }

    private let limit: Int
    private let state = Guarded(State())
    private let available = DispatchSemaphore(value: 0)

    private init(limit: Int) { self.limit = limit }

    package func submit(_ work: @escaping @Sendable () -> Void) {
        let grows = state.withLock { state in
            state.queue.append(work)
            state.unfinished += 1
            guard state.threads < min(state.unfinished, limit) else { return false }
            state.threads += 1
            return true
        }
        available.signal()
        // Without a new thread the job waits for an old one, or for the next attempt.
        if grows, (try? startBackgroundThread(named: "pool", { self.serve() })) == nil {
            state.withLock { $0.threads -= 1 }
        }
    }

    package func run<Value: Sendable, Failure: Error>(
        _ work: @escaping @Sendable () throws(Failure) -> Value
    ) async throws(Failure) -> Value {
        // For ThreadSanitizer, which sees no order when the work ends before this task has suspended.
        let handOver = Atomic(false)
        let result: Result<Value, Failure> = await withUnsafeContinuation { continuation in
            submit {
                let result = Result(catching: work)
                handOver.store(true, ordering: .releasing)
                continuation.resume(returning: result)
            }
        }
        _ = handOver.load(ordering: .acquiring)
        return try result.get()
    }

    private func serve() {
        while true {
            available.wait()
            state.withLock { $0.queue.popFirst() }?()
            state.withLock { $0.unfinished -= 1 }
        }
    }
}

extension EventLoop {
    /// Starts a loop on a thread of its own, and returns what `setUp` made there.
    package static func start<Value>(
        named name: String, _ setUp: @escaping @Sendable (EventLoop) throws(SystemError) -> Value
    ) throws(Problem) -> LoopBound<Value> {
        let outcome = Guarded<Result<LoopBound<Value>, SystemError>>(.failure(SystemError(EAGAIN)))
        let isSetUp = DispatchSemaphore(value: 0)
        try startBackgroundThread(named: name) {
            do throws(SystemError) {
                let loop = try EventLoop()
                let value = LoopBound(try setUp(loop), on: loop)
                outcome.withLock { $0 = .success(value) }
                isSetUp.signal()
                loop.run()
            } catch {
                outcome.withLock { $0 = .failure(error) }
                isSetUp.signal()
            }
        }
        isSetUp.wait()
        do { return try outcome.withLock { $0 }.get() } catch {
            throw Problem("cannot start the \(name) loop: \(error)", hint: "raise the limit on open files")
        }
    }
}
