import Dispatch
import Glibc
import Support
import TestSupport
import Testing

@testable import KeyAgent

struct ReusedThreadsTests {
    @Test func noWorkIsLostToAThreadThatIsEndingOrBusy() throws {
        let threads = ReusedThreads(named: "test", idleTimeout: .microseconds(100))
        let stuck = DispatchSemaphore(value: 0)
        defer { stuck.signal() }
        try threads.run { stuck.wait() }
        let finished = Guarded(0)
        var random = SeededGenerator(seed: 1)
        for _ in 0..<300 {
            try threads.run { finished.withLock { $0 += 1 } }
            usleep(.random(in: 0..<200, using: &random))
        }
        try waitUntil("all the work to finish") { finished.withLock { $0 } >= 300 }
        #expect(finished.withLock { $0 } == 300)
    }
}
