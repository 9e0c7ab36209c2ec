import Glibc
import Support

/// Work that waits until the current event has been handled, so that callbacks never nest.
package protocol Settling: AnyObject {
    func settle()
}

/// One thread's event loop. Everything made with it belongs to that thread; other threads reach it only
/// through `mailbox`. It lasts as long as the process.
package final class EventLoop {
    package let mailbox: Mailbox
    /// Shared by every socket's reads, so that an idle connection holds no buffer.
    package let readSpace = UnsafeMutableRawBufferPointer.allocate(byteCount: 128 << 10, alignment: 64)
    package var decrypted = ByteBuffer()

    /// Monotonic time, as of the start of this turn of the loop.
    package private(set) var now = Moment.current

    let poller: Poller
    var timers = TimerQueue()
    var sparePipes: [Pipe] = []
    private var unsettled: [any Settling] = []
    private var postponed: [any Settling] = []
    private var ticking: [ObjectIdentifier: any Ticking] = [:]

    /// Call on the thread that will `run` it.
    package init() throws(SystemError) {
        poller = try Poller()
        mailbox = Mailbox(bell: poller.bell)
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
                settle()
            }
            for timer in timers.removeDue(at: now) {
                timer.fire()
                settle()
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

    package func afterEvent(_ work: any Settling) { unsettled.append(work) }

    /// For work that gains from gathering every event that is ready now.
    package func afterTurn(_ work: any Settling) { postponed.append(work) }

    private func endTurn() {
        settle()
        while !postponed.isEmpty {
            swap(&postponed, &unsettled)
            settle()
        }
    }

    private func settle() {
        repeat {
            var next = 0
            while next < unsettled.count {
                let work = unsettled[next]
                work.settle()
                next += 1
            }
            unsettled.removeAll(keepingCapacity: true)
        } while mailbox.deliver()
    }

    /// Keeps `object` alive and ticks it until `stopTicking`.
    package func startTicking(_ object: any Ticking) { ticking[ObjectIdentifier(object)] = object }
    package func stopTicking(_ object: any Ticking) { ticking[ObjectIdentifier(object)] = nil }

    private func scheduleTick() {
        after(.milliseconds(250)) { [self] in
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

/// A point on a loop's monotonic clock.
package struct Moment: Comparable, Sendable {
    package let milliseconds: Int64

    package init(milliseconds: Int64) { self.milliseconds = milliseconds }

    package static var never: Moment { Moment(milliseconds: .max) }

    fileprivate static var current: Moment {
        var time = timespec()
        clock_gettime(CLOCK_MONOTONIC, &time)
        return Moment(milliseconds: Int64(time.tv_sec) * 1000 + Int64(time.tv_nsec) / 1_000_000)
    }

    package func adding(milliseconds span: Int64) -> Moment { Moment(milliseconds: milliseconds + span) }

    package static func + (start: Self, span: Duration) -> Self {
        start.adding(milliseconds: span.wholeMilliseconds)
    }
    package static func < (left: Self, right: Self) -> Bool { left.milliseconds < right.milliseconds }
}

/// The object behind a C callback's context pointer.
@inlinable package func owner<Owner: AnyObject>(_: Owner.Type, of context: UnsafeRawPointer?) -> Owner? {
    context.map { Unmanaged<Owner>.fromOpaque($0).takeUnretainedValue() }
}
