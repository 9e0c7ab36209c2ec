import Support

/// A queue and a few threads for each key, so that a slow key holds up only its own work.
final class KeyedWorkQueue<Key: Hashable & Sendable>: Sendable {
    typealias Work = @Sendable () -> Void

    private struct Lane {
        var queue: ArraySlice<Work> = []
        var threads = 0
    }

    private let width: Int
    private let depth: Int
    private let breadth: Int
    private let lanes = Guarded<[Key: Lane]>([:])

    /// At most `breadth` lanes are busy, each with `width` threads and `depth` more jobs waiting.
    init(width: Int, depth: Int, breadth: Int) {
        self.width = width
        self.depth = depth
        self.breadth = breadth
    }

    /// False if there is no room for the work.
    func submit(to key: Key, _ work: @escaping Work) -> Bool {
        lanes.withLock { lanes in
            var lane = lanes[key] ?? Lane()
            guard lane.queue.count < depth, lane.threads > 0 || lanes.count < breadth else { return false }
            if lane.threads < width,
                (try? startBackgroundThread(named: "agent-signer") { self.drain(key) }) != nil
            {
                lane.threads += 1
            }
            guard lane.threads > 0 else { return false }
            lane.queue.append(work)
            lanes[key] = lane
            return true
        }
    }

    private func drain(_ key: Key) {
        while let work = next(for: key) { work() }
    }

    private func next(for key: Key) -> Work? {
        lanes.withLock { lanes in
            if let work = lanes[key]?.queue.popFirst() { return work }
            lanes[key]?.threads -= 1
            if lanes[key]?.threads == 0 { lanes[key] = nil }
            return nil
        }
    }
}
