import TestSupport
import Testing

@testable import Upstream

@Suite struct QueueStateTests {
    private typealias Queue = QueueState<Int, String>

    private func fullQueue(of parties: [String], room: Int) -> Queue {
        var queue = Queue()
        _ = queue.takeFree(limit: 1)
        for (ticket, party) in parties.enumerated() {
            _ = queue.join(ticket, as: party, limit: 1, room: room)
        }
        return queue
    }

    @Test func partiesTakeTurnsAndEachIsServedInOrder() {
        var queue = fullQueue(of: ["batch", "batch", "batch", "web", "web"], room: 10)
        let served = (0..<5).flatMap { _ in queue.release() }
        #expect(served == [0, 3, 1, 4, 2])
    }

    @Test func aFullQueueTurnsAwayThePartyThatHasMost() {
        var queue = fullQueue(of: ["batch", "batch", "batch", "web", "batch"], room: 3)
        let standings = (0..<5).map { queue.claim($0) }
        #expect(standings == [.waiting, .waiting, .turnedAway, .waiting, .turnedAway])
    }

    @Test(arguments: [1, 2, 4]) func theNextInLineIsOvertakenOnlySoOftenToSaveAHandshake(limit: Int) {
        var queue = Queue()
        while queue.takeFree(limit: limit) {}
        for ticket in 0..<20 { _ = queue.join(ticket, as: "batch", limit: limit, room: 20) }
        var served: [Int] = []
        while let taker = queue.taker(ofConnectionFor: { $0 > 1 }) {
            _ = queue.leave(taker, wasServed: true)
            served.append(taker)
        }
        #expect(served == Array(2..<(2 * limit)))
        #expect(queue.release() == [0])
        #expect(queue.taker { $0 > 1 } == (limit > 1 ? 2 * limit : nil))
    }

    @Test func inAnyOrderOfEventsNoPermitIsLostOrIdleAndTheBoundsHold() {
        for seed in 1...300 as ClosedRange<UInt64> {
            var random = SeededGenerator(seed: seed)
            let limit = Int.random(in: 1...3, using: &random)
            let room = Int.random(in: 1...5, using: &random)
            var queue = Queue()
            var held = 0
            var unsettled: Set<Int> = []
            for ticket in 0..<80 {
                let known = unsettled.sorted().randomElement(using: &random)
                switch (Int.random(in: 0..<5, using: &random), known) {
                case (0, _) where held > 0:
                    held -= 1
                    _ = queue.release()
                case (1, let known?):
                    unsettled.remove(known)
                    _ = queue.leave(known, wasServed: .random(using: &random))
                case (2, let known?):
                    let standing = queue.claim(known)
                    if standing != .waiting { unsettled.remove(known) }
                    if standing == .admitted { held += 1 }
                default:
                    if queue.takeFree(limit: limit) {
                        held += 1
                    } else {
                        unsettled.insert(ticket)
                        _ = queue.join(
                            ticket, as: "\(Int.random(in: 0..<3, using: &random))", limit: limit, room: room)
                    }
                }
                #expect(queue.taken <= limit, "seed \(seed)")
                #expect(queue.waitingCount <= room, "seed \(seed)")
                #expect(queue.waitingCount == 0 || queue.taken == limit, "seed \(seed)")
            }
            for ticket in unsettled { _ = queue.leave(ticket, wasServed: false) }
            #expect(queue.taken == held, "seed \(seed)")
            #expect(queue.next == nil, "seed \(seed)")
        }
    }
}
