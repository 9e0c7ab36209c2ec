import Support

/// A queue and a few threads for each key, so that a slow key holds up only its own work.
final class KeyedWorkQueue<Key: Hashable & Sendable>: Sendable {
    typealias Work = @Sendable () -> Void

    private struct Queue {
        var waiting: ArraySlice<Work> = []
        var threads = 0
    }

    private let threadsPerKey: Int
    private let waitingPerKey: Int
    private let keyLimit: Int
    private let threads = ReusedThreads(named: "agent-signer")
    /// A key has a queue only while a thread is working for it.
    private let queues = Guarded<[Key: Queue]>([:])

    /// At most `keyLimit` keys have work at one time.
    init(threadsPerKey: Int, waitingPerKey: Int, keyLimit: Int) {
        self.threadsPerKey = threadsPerKey
        self.waitingPerKey = waitingPerKey
        self.keyLimit = keyLimit
    }

    /// False if there is no room for the work, or no thread to do it.
    func submit(to key: Key, _ work: @escaping Work) -> Bool {
        queues.withLock { queues in
            guard queues[key] != nil || queues.count < keyLimit else { return false }
            var queue = queues[key] ?? Queue()
            guard queue.waiting.count < waitingPerKey else { return false }
            if queue.threads < threadsPerKey, startThread(for: key) { queue.threads += 1 }
            guard queue.threads > 0 else { return false }
            queue.waiting.append(work)
            queues[key] = queue
            return true
        }
    }

    private func startThread(for key: Key) -> Bool {
        do {
            try threads.run {
                while let work = self.nextWork(for: key) { work() }
            }
            return true
        } catch {
            return false
        }
    }

    /// Nil when nothing is waiting. The calling thread is then no longer counted as working for the key.
    private func nextWork(for key: Key) -> Work? {
        queues.withLock { queues in
            if let work = queues[key]?.waiting.popFirst() { return work }
            queues[key]?.threads -= 1
            if queues[key]?.threads == 0 { queues[key] = nil }
            return nil
        }
    }
}
