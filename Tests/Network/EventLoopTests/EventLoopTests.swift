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
