import CUV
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

    let handle = UnsafeMutablePointer<uv_loop_t>.allocate(capacity: 1)
    var sparePipes: [Pipe] = []
    private var unsettled: [any Settling] = []
    private var postponed: [any Settling] = []
    private var ticking: [ObjectIdentifier: any Ticking] = [:]

    /// Call on the thread that will `run` it.
    package init() throws(SystemError) {
        let wake = UnsafeMutablePointer<uv_async_t>.allocate(capacity: 1)
        try check(uv_loop_init(handle))
        try check(uv_async_init(handle, wake) { owner(EventLoop.self, of: $0?.pointee.data)?.settle() })
        mailbox = Mailbox(wake: wake)
        wake.pointee.data = Unmanaged.passRetained(self).toOpaque()
        let beforeWaiting = UnsafeMutablePointer<uv_prepare_t>.allocate(capacity: 1)
        uv_prepare_init(handle, beforeWaiting)
        beforeWaiting.pointee.data = wake.pointee.data
        uv_prepare_start(beforeWaiting) { owner(EventLoop.self, of: $0?.pointee.data)?.endTurn() }
        scheduleTick()
    }

    /// Monotonic time, as of the start of this turn of the loop.
    package var now: Moment { Moment(milliseconds: Int64(truncatingIfNeeded: uv_now(handle))) }

    package func run() {
        uv_update_time(handle)
        uv_async_send(mailbox.wake)
        uv_run(handle, UV_RUN_DEFAULT)
    }

    /// Runs the loop until `body` returns.
    package func run(until body: @escaping () async -> Void) {
        spawn {
            await body()
            uv_stop(self.handle)
        }
        run()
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
        while !postponed.isEmpty {
            swap(&postponed, &unsettled)
            settle()
        }
    }

    /// Every libuv callback ends here.
    func settle() {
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

    package static var never: Moment { Moment(milliseconds: .max) }

    package func adding(milliseconds span: Int64) -> Moment { Moment(milliseconds: milliseconds + span) }

    package static func + (start: Self, span: Duration) -> Self {
        start.adding(milliseconds: span.wholeMilliseconds)
    }
    package static func < (left: Self, right: Self) -> Bool { left.milliseconds < right.milliseconds }
}

func check(_ status: Int32) throws(SystemError) {
    guard status == 0 else { throw SystemError(-status) }
}

/// The object behind a C callback's context pointer.
package func owner<Owner: AnyObject>(_: Owner.Type, of context: UnsafeRawPointer?) -> Owner? {
    context.map { Unmanaged<Owner>.fromOpaque($0).takeUnretainedValue() }
}

/// libuv frees a handle on a later turn; its owner, retained in `data`, stays alive until then.
func closeHandle<Handle>(_ handle: UnsafeMutablePointer<Handle>) {
    uv_close(UnsafeMutableRawPointer(handle).assumingMemoryBound(to: uv_handle_t.self)) { closed in
        if let data = closed?.pointee.data { Unmanaged<AnyObject>.fromOpaque(data).release() }
        closed?.deallocate()
    }
}
