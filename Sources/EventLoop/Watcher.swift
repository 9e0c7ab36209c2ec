import CUV
import Support

package struct Readiness: OptionSet, Sendable {
    package let rawValue: Int32

    package init(rawValue: Int32) { self.rawValue = rawValue }

    package init(reads: Bool, writes: Bool) {
        rawValue = (reads ? Self.readable.rawValue : 0) | (writes ? Self.writable.rawValue : 0)
    }

    package static var readable: Readiness { Readiness(rawValue: Int32(UV_READABLE.rawValue)) }
    package static var writable: Readiness { Readiness(rawValue: Int32(UV_WRITABLE.rawValue)) }
}

/// Reports when a descriptor is ready. It lives until `close`, which must come before the descriptor's.
package final class Watcher {
    package var onReady: ((Readiness) -> Void)?

    private let loop: EventLoop
    private let handle = UnsafeMutablePointer<uv_poll_t>.allocate(capacity: 1)
    private var isClosed = false
    private var armed: Readiness = []

    package init(_ descriptor: Int32, on loop: EventLoop) throws(SystemError) {
        self.loop = loop
        let status = uv_poll_init(loop.handle, handle, descriptor)
        guard status == 0 else {
            handle.deallocate()
            throw SystemError(-status)
        }
        handle.pointee.data = Unmanaged.passRetained(self).toOpaque()
    }

    package func watch(_ interest: Readiness) {
        // Every start costs two system calls, even when nothing changes.
        guard interest != armed, !isClosed else { return }
        armed = interest
        uv_poll_start(handle, interest.rawValue) { handle, status, events in
            owner(Watcher.self, of: handle?.pointee.data)?.fire(failed: status < 0, events)
        }
    }

    package func close() {
        guard !isClosed else { return }
        (isClosed, onReady) = (true, nil)
        closeHandle(handle)
    }

    private func fire(failed: Bool, _ events: Int32) {
        // After an error libuv stops watching. The next read or write finds out what the error was.
        if failed { armed = [] }
        onReady?(failed ? [.readable, .writable] : Readiness(rawValue: events))
        loop.settle()
    }
}
