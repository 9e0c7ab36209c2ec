/// Lets tasks on one loop wait for something that callbacks on the same loop bring about.
package final class AsyncCondition {
    private final class Waiter {
        var continuation: UnsafeContinuation<Void, Never>?

        func wake() { continuation.take()?.resume() }
    }

    private var waiters: [Waiter] = []

    package init() {}

    package func wait() async { await wait(as: Waiter()) }

    /// Returns when notified, or after `timeout`.
    package func wait(atMost timeout: Duration, on loop: EventLoop) async {
        let waiter = Waiter()
        let timer = loop.after(timeout, waiter.wake)
        await wait(as: waiter)
        timer.cancel()
    }

    package func notify() {
        for waiter in exchange(&waiters, with: []) { waiter.wake() }
    }

    private func wait(as waiter: Waiter) async {
        waiters.append(waiter)
        await withUnsafeContinuation { waiter.continuation = $0 }
    }
}

extension EventLoop {
    /// Runs `body` for every item, a limited number at a time, and returns when all have finished.
    package func forEach<Item>(_ items: [Item], atOnce limit: Int, _ body: @escaping (Item) async -> Void)
        async
    {
        var queue = items[...]
        var running = min(limit, items.count)
        let finished = AsyncCondition()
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
