import CUV
import Support

/// A callback that runs once, unless cancelled first.
package final class Timer {
    private let handle = UnsafeMutablePointer<uv_timer_t>.allocate(capacity: 1)
    private let loop: EventLoop
    private var action: (() -> Void)?

    fileprivate init(on loop: EventLoop, delay: Duration, action: @escaping () -> Void) {
        self.loop = loop
        self.action = action
        uv_timer_init(loop.handle, handle)
        handle.pointee.data = Unmanaged.passRetained(self).toOpaque()
        let fire: uv_timer_cb = { owner(Timer.self, of: $0?.pointee.data)?.fire() }
        uv_timer_start(handle, fire, UInt64(clamping: delay.wholeMilliseconds), 0)
    }

    package func cancel() {
        if action.take() != nil { closeHandle(handle) }
    }

    private func fire() {
        let due = action
        cancel()
        due?()
        loop.settle()
    }
}

extension EventLoop {
    @discardableResult
    package func after(_ delay: Duration, _ action: @escaping () -> Void) -> Timer {
        Timer(on: self, delay: delay, action: action)
    }

    package func sleep(_ delay: Duration) async {
        await withUnsafeContinuation { continuation in after(delay) { continuation.resume() } }
    }
}

/// Lets tasks on one loop wait for something that callbacks on the same loop bring about.
package final class Signal {
    private var waiting: [UnsafeContinuation<Void, Never>] = []

    package init() {}

    package func wait() async { await withUnsafeContinuation { waiting.append($0) } }

    package func notify() {
        for continuation in exchange(&waiting, with: []) { continuation.resume() }
    }
}

extension EventLoop {
    /// Runs `body` for every item, a limited number at a time, and returns when all have finished.
    package func forEach<Item>(_ items: [Item], atOnce limit: Int, _ body: @escaping (Item) async -> Void)
        async
    {
        var (queue, running) = (items[...], min(limit, items.count))
        let finished = Signal()
        for _ in 0..<running {
            spawn {
                while let item = queue.popFirst() { await body(item) }
                running -= 1
                finished.notify()
            }
        }
        while running > 0 { await finished.wait() }
    }
}
