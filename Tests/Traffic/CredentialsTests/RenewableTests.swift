import EventLoop
import Support
import Testing

@testable import Credentials

struct RenewableTests {
    @Test func anAgeingValueServesDuringItsRenewalAndAfterOneThatFails() throws {
        let loop = try EventLoop()
        let slot = Renewable<Int>()
        let release = AsyncCondition()
        var answers: [Int?] = []
        var replaced: [Int?] = []
        func ask() async {
            let value = try? await slot.value(on: loop) { old throws(RetryableFailure) in
                replaced.append(old)
                guard old != nil else { return Perishable(value: 1, renewAt: .now - .seconds(1)) }
                await release.wait()
                throw RetryableFailure(Problem("closed"), retryAfter: .hours(1))
            }
            answers.append(value)
            await loop.sleep(.milliseconds(1))
        }
        loop.run {
            for _ in 0..<3 { await ask() }
            release.notify()
            for _ in 0..<2 { await ask() }
            _ = slot.expire { _ in true }
            await ask()
        }
        #expect(answers == [1, 1, 1, 1, 1, nil])
        #expect(replaced == [nil, 1])
    }

    @Test func pausesDoubleUpToAMinute() {
        #expect([0, 1, 2, 6, 7, 1000].map(Duration.backOff) == [0, 1, 2, 32, 60, 60].map { .seconds($0) })
    }
}
