// EventLoop is the gateway's epoll loop. `EventLoop` runs callbacks, timers and tasks on one thread,
// `Watcher` reports a descriptor's readiness, and `Socket` and `Splice` move bytes. Other threads reach a
// loop through its `Mailbox`, and work that would stall one goes to a `WorkerPool`.

import Glibc
import Support

/// Work that waits until the current event has been handled, so that callbacks never nest.
package protocol DeferredWork: AnyObject {
    func runDeferred()
}

/// One thread's event loop. Everything made with it belongs to that thread; other threads reach it only
/// through `mailbox`. It lasts as long as the process.
package final class EventLoop {
    static let tickInterval = Duration.milliseconds(250)

    package let mailbox: Mailbox
    /// Shared by every socket's reads, so that an idle connection holds no buffer.
    package let readSpace = UnsafeMutableRawBufferPointer.allocate(byteCount: 128 << 10, alignment: 64)
    /// Shared in the same way by every TLS session's output.
    package var decrypted = ByteBuffer()

    /// Monotonic time, as of the start of this turn of the loop.
    package private(set) var now = Moment.current

    let poller: Poller
    var timers = TimerQueue()
    var sparePipes: [Pipe] = []
    private var dueAfterEvent: [any DeferredWork] = []
    private var dueAfterTurn: [any DeferredWork] = []
    private var ticking: [ObjectIdentifier: any Ticking] = [:]

    /// Call on the thread that will `run` it.
    package init() throws(SystemError) {
        poller = try Poller()
        mailbox = Mailbox(wakeUp: poller.wakeUp)
        scheduleTick()
    }

    package func run() { run(while: { true }) }

    /// Runs the loop until `body` returns.
    package func run(until body: @escaping () async -> Void) {
        var isRunning = true
        spawn {
            await body()
            isRunning = false
        }
        run(while: { isRunning })
    }

    private func run(while isRunning: () -> Bool) {
        now = .current
        endTurn()
        while isRunning() {
            let count = poller.wait(milliseconds: timers.millisecondsToWait(from: now))
            now = .current
            for index in 0..<count {
                poller.deliver(event: index)
                endEvent()
            }
            mailbox.runJobsFromElsewhere()
            endEvent()
            for timer in timers.removeDue(at: now) {
                timer.fire()
                endEvent()
            }
            endTurn()
        }
    }

    /// Starts linear code that runs, and resumes, on this loop.
    package func spawn(_ body: @escaping () async -> Void) {
        // The task never leaves this thread, which the compiler cannot tell from its executor.
        nonisolated(unsafe) let body = body
        Task(executorPreference: mailbox) { await body() }
    }

    /// In a debug build, stops the process if code that belongs to this loop runs on another thread.
    package func assertOnLoop() { assert(mailbox.isOnLoopThread, "a loop was used from another thread") }

    package func afterEvent(_ work: any DeferredWork) {
        assertOnLoop()
        dueAfterEvent.append(work)
    }

    /// For work that gains from gathering every event that is ready now.
    package func afterTurn(_ work: any DeferredWork) {
        assertOnLoop()
        dueAfterTurn.append(work)
    }

    private func endTurn() {
        endEvent()
        while !dueAfterTurn.isEmpty {
            swap(&dueAfterTurn, &dueAfterEvent)
            endEvent()
        }
    }

    /// Runs deferred work, tasks and messages until none of them has brought about any more.
    private func endEvent() {
        repeat {
            var next = 0
            while next < dueAfterEvent.count {
                let work = dueAfterEvent[next]
                work.runDeferred()
                next += 1
            }
            dueAfterEvent.removeAll(keepingCapacity: true)
        } while mailbox.deliver()
    }

    /// Keeps `object` alive and ticks it until `stopTicking`.
    package func startTicking(_ object: any Ticking) {
        assertOnLoop()
        ticking[ObjectIdentifier(object)] = object
    }

    package func stopTicking(_ object: any Ticking) { ticking[ObjectIdentifier(object)] = nil }

    private func scheduleTick() {
        after(Self.tickInterval) { [self] in
            let now = now
            for object in ticking.values { object.tick(at: now) }
            scheduleTick()
        }
    }
}

/// Visited four times a second. A deadline checked this way costs nothing to move, unlike a timer.
package protocol Ticking: AnyObject {
    func tick(at now: Moment)
}

/// The object behind a C callback's context pointer.
@inlinable package func owner<Owner: AnyObject>(_: Owner.Type, of context: UnsafeRawPointer?) -> Owner? {
    context.map { Unmanaged<Owner>.fromOpaque($0).takeUnretainedValue() }
}
