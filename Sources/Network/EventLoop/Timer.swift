import Support

/// A callback that runs once, unless cancelled first.
package final class Timer {
    fileprivate let due: Moment
    private var action: (() -> Void)?

    fileprivate init(due: Moment, action: @escaping () -> Void) {
        self.due = due
        self.action = action
    }

    package func cancel() { action = nil }

    func fire() {
        let due = action
        action = nil
        due?()
    }
}

/// A binary heap, with the soonest at its root. A cancelled timer stays in it, empty, until it is due.
struct TimerQueue {
    private var heap: [Timer] = []

    /// -1, which to epoll is for ever, when there is no timer.
    func millisecondsToWait(from now: Moment) -> Int32 {
        heap.first.map { Int32(clamping: max($0.due.milliseconds - now.milliseconds, 0)) } ?? -1
    }

    mutating func removeDue(at now: Moment) -> [Timer] {
        var due: [Timer] = []
        while let soonest = heap.first, soonest.due <= now { due.append(removeSoonest()) }
        return due
    }

    fileprivate mutating func add(_ timer: Timer) {
        var place = heap.count
        heap.append(timer)
        while place > 0, timer.due < heap[(place - 1) / 2].due {
            heap.swapAt(place, (place - 1) / 2)
            place = (place - 1) / 2
        }
    }

    private mutating func removeSoonest() -> Timer {
        heap.swapAt(0, heap.count - 1)
        let soonest = heap.removeLast()
        var place = 0
        var child = 1
        while child < heap.count {
            if child + 1 < heap.count, heap[child + 1].due < heap[child].due { child += 1 }
            guard heap[child].due < heap[place].due else { break }
            heap.swapAt(place, child)
            place = child
            child = 2 * place + 1
        }
        return soonest
    }
}

extension EventLoop {
    @discardableResult
    package func after(_ delay: Duration, _ action: @escaping () -> Void) -> Timer {
        assertOnLoop()
        let timer = Timer(due: now + delay, action: action)
        timers.add(timer)
        return timer
    }

    package func sleep(_ delay: Duration) async {
        await withUnsafeContinuation { continuation in after(delay) { continuation.resume() } }
    }
}
