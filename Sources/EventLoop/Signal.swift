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
