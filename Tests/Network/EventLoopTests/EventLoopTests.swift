import Dispatch
import EventLoop
import Support
import TestSupport
import Testing

struct EventLoopTests {
    @Test(arguments: 1...5 as ClosedRange<UInt64>) func timersFireInOrderUnlessCancelled(seed: UInt64) throws
    {
        var random = SeededGenerator(seed: seed)
        let loop = try EventLoop()
        let delays = (0..<200).map { _ in Int.random(in: 0..<40, using: &random) }
        var fired: [Int] = []
        for delay in delays {
            let timer = loop.after(.milliseconds(delay)) { fired.append(delay) }
            if delay % 3 == 0 { timer.cancel() }
        }
        loop.run { await loop.sleep(.milliseconds(50)) }
        #expect(fired == delays.filter { $0 % 3 != 0 }.sorted())
    }

    @Test func anEventForAClosedSocketDoesNotReachTheNextWithItsNumber() throws {
        let loop = try EventLoop()
        let pairs = [try Socket.pair(), try Socket.pair()]
        defer { for socket in pairs.flatMap({ [$0, $1] }) { socket.close() } }
        // Both are ready in the same turn. Whichever is first replaces the other's watcher.
        var watchers = try pairs.map { try Watcher($0.0.descriptor, for: .writable, on: loop) }
        var turnsHeard: Int = 0
        var heardInTurn: [Int] = []
        for own in 0...1 {
            watchers[own].onReady = { _ in
                for watcher in watchers { watcher.close() }
                watchers = [try? Watcher(pairs[1 - own].0.descriptor, for: .writable, on: loop)].compactMap(
                    \.self)
                watchers.first?.onReady = { _ in heardInTurn.append(turnsHeard) }
                loop.after(.zero) { turnsHeard = 1 }
            }
        }
        loop.run { while heardInTurn.isEmpty { await loop.sleep(.milliseconds(1)) } }
        for watcher in watchers { watcher.close() }
        #expect(heardInTurn.first == 1)
    }

    @Test func aStreamOfTasksFromOtherThreadsDoesNotKeepALoopFromItsSockets() throws {
        let loop = try EventLoop()
        let chain = TaskChain(on: loop.mailbox, length: 20)
        let (near, far) = try Socket.pair()
        defer { for socket in [near, far] { socket.close() } }
        let watcher = try Watcher(near.descriptor, for: .writable, on: loop)
        var heardAfter: Set<Int> = []
        watcher.onReady = { _ in heardAfter.insert(chain.tasksRun.withLock { $0 }) }
        loop.run {
            chain.runTask()
            while !heardAfter.contains(20) { await loop.sleep(.milliseconds(1)) }
        }
        watcher.close()
        #expect(heardAfter == Set(1...20))
    }

    @Test func aHangUpIsHeardOnlyWhileItIsOfInterest() throws {
        let loop = try EventLoop()
        let (near, far) = try Socket.pair()
        let watcher = try Watcher(near.descriptor, for: .nothing, on: loop)
        var heard = 0
        var heardUnasked = -1
        watcher.onReady = { _ in heard += 1 }
        far.close()
        loop.run {
            await loop.sleep(.milliseconds(10))
            heardUnasked = heard
            watcher.watch(.readable)
            while heard == 0 { await loop.sleep(.milliseconds(1)) }
        }
        watcher.close()
        near.close()
        #expect(heardUnasked == 0)
    }
}

/// Tasks on a loop, each of which ends only when another thread has made the next one ready.
private final class TaskChain: Sendable {
    let tasksRun = Guarded(0)
    private let mailbox: Mailbox
    private let length: Int

    init(on mailbox: Mailbox, length: Int) {
        self.mailbox = mailbox
        self.length = length
    }

    func runTask() {
        tasksRun.withLock { $0 += 1 }
        if tasksRun.withLock({ $0 }) < length { postNextTask() }
    }

    private func postNextTask() {
        let isReady = DispatchSemaphore(value: 0)
        WorkerPool.waiting.submit {
            Task(executorPreference: self.mailbox) { self.runTask() }
            isReady.signal()
        }
        isReady.wait()
    }
}
