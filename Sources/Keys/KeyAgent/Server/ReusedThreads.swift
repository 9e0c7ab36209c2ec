import Dispatch
import Support

/// Runs each piece of work at once, on a thread to itself. A thread that has finished waits a while for more,
/// since starting one costs about as much as an ECDSA signature.
final class ReusedThreads: Sendable {
    typealias Work = @Sendable () -> Void

    private struct State {
        /// The waiting threads that no work has been promised to.
        var idle = 0
        var promised: [Work] = []
    }

    private let name: String
    private let idleTimeout: DispatchTimeInterval
    private let state = Guarded(State())
    private let workPromised = DispatchSemaphore(value: 0)

    init(named name: String, idleTimeout: DispatchTimeInterval = .seconds(2)) {
        self.name = name
        self.idleTimeout = idleTimeout
    }

    /// Throws if no thread is idle and none can be started.
    func run(_ work: @escaping Work) throws(Problem) {
        let isPromised = state.withLock { state in
            guard state.idle > 0 else { return false }
            state.idle -= 1
            state.promised.append(work)
            return true
        }
        if isPromised {
            workPromised.signal()
            return
        }
        try startBackgroundThread(named: name) {
            work()
            while let next = self.waitForWork() { next() }
        }
    }

    /// Nil if none came in time. The calling thread must then end.
    private func waitForWork() -> Work? {
        state.withLock { $0.idle += 1 }
        if workPromised.wait(timeout: .now() + idleTimeout) == .timedOut {
            let mayEnd = state.withLock { state in
                guard state.idle > 0 else { return false }
                state.idle -= 1
                return true
            }
            if mayEnd { return nil }
            // Work was promised to this thread just as its time ran out.
            workPromised.wait()
        }
        return state.withLock { $0.promised.popLast() }
    }
}
