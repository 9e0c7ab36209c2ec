import EventLoop
import TestSupport
import Testing

@testable import Upstream

@Suite struct PoolStateTests {
    private final class Connection {
        var idleSince = Moment(milliseconds: 0)
    }

    private var pool = PoolState<Connection>(offersHTTP2: true)

    @Test func inAnyOrderOfEventsAConnectionIsInOnePlaceAndAPaymentGetsNoneNearItsTimeOut() {
        for seed in 1...500 as ClosedRange<UInt64> {
            var random = SeededGenerator(seed: seed)
            var pool = PoolState<Connection>(offersHTTP2: false)
            var idle: [Connection] = []
            var now = Moment(milliseconds: 0)
            var longestIdle: Int64 = 0
            for _ in 0..<60 {
                now = now.adding(milliseconds: .random(in: 0..<400, using: &random))
                longestIdle = max(longestIdle, idle.first.map { now.milliseconds(since: $0.idleSince) } ?? 0)
                switch Int.random(in: 0..<4, using: &random) {
                case 0, 1:
                    let connection = Connection()
                    connection.idleSince = now
                    idle.append(connection)
                    pool.addIdle(connection, since: now)
                    while let surplus = pool.takeSurplus(over: 4) { #expect(surplus === idle.removeFirst()) }
                case 2:
                    let mustBeFresh = Bool.random(using: &random)
                    guard let taken = pool.takeIdle(at: now, mustBeFresh: mustBeFresh) else {
                        #expect(mustBeFresh || idle.isEmpty, "seed \(seed)")
                        continue
                    }
                    #expect(taken === idle.removeLast(), "seed \(seed)")
                    let age = now.milliseconds(since: taken.idleSince)
                    #expect(!mustBeFresh || age <= max(500, longestIdle * 3 / 4), "seed \(seed)")
                default:
                    guard !idle.isEmpty else { continue }
                    let closed = idle.remove(at: .random(in: idle.indices, using: &random))
                    pool.originClosedIdle(after: now.milliseconds(since: closed.idleSince))
                    pool.removeIdle(closed)
                }
                #expect(pool.idleConnections.elementsEqual(idle, by: ===), "seed \(seed)")
                #expect(pool.isEmpty == idle.isEmpty, "seed \(seed)")
            }
        }
    }

    @Test mutating func anOriginsIdleTimeOutIsLearnedFromItsCloses() {
        pool.originClosedIdle(after: 4000)
        pool.addIdle(Connection(), since: Moment(milliseconds: 0))
        #expect(pool.takeIdle(at: Moment(milliseconds: 3100), mustBeFresh: true) == nil)
        #expect(pool.takeIdle(at: Moment(milliseconds: 2900), mustBeFresh: true) != nil)
    }

    /// How many of that many requests dial, when none of the dials ends in the meantime.
    private mutating func dials(forRequests count: Int) -> Int {
        (0..<count).count { _ in
            if pool.beginWaiting() { return false }
            pool.dialBegan()
            return true
        }
    }

    @Test(arguments: [(100, 3), (10, 25), (1, 250)])
    mutating func aHerdMakesAsManyDialsAtOnceAsItNeeds(streamLimit: Int, expected: Int) {
        pool.streamLimit = streamLimit
        #expect(dials(forRequests: 250) == expected)
    }

    @Test mutating func nobodyWaitsForADialToAnOriginThatChoseHTTP1() {
        pool.originChose(http2: false)
        #expect(dials(forRequests: 5) == 5)
        pool.requireHTTP1()
        pool.originChose(http2: true)
        #expect(pool.protocols == .http1Only)
    }
}
