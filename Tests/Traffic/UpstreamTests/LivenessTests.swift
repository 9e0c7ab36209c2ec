import EventLoop
import Testing

@testable import Upstream

@Suite struct LivenessTests {
    private var liveness = Liveness()
    private var now = Moment(milliseconds: 0)

    /// The actions of that many seconds, with the second in which each came.
    private mutating func run(seconds: Int, isMoving: Bool = false, hasStreams: Bool = false) -> [Int:
        Liveness.Action]
    {
        let start = now
        var actions: [Int: Liveness.Action] = [:]
        for second in 1...seconds {
            now = now + .seconds(1)
            actions[second] = liveness.tick(
                at: now, lastProgress: isMoving ? now : start, hasStreams: hasStreams,
                pingTimeout: .seconds(10))
        }
        return actions
    }

    @Test mutating func anIdleConnectionIsLeftAlone() { #expect(run(seconds: 60).isEmpty) }

    @Test mutating func silenceLeadsToAPingThenRetirementThenFailure() {
        liveness.sent(at: now)
        #expect(run(seconds: 10) == [1: .ping, 3: .retire(isPingUnanswered: true), 10: .abort])
    }

    @Test mutating func aConnectionOnWhichBytesMoveIsRetiredButNotFailed() {
        liveness.sent(at: now)
        #expect(run(seconds: 60, isMoving: true) == [1: .ping, 3: .retire(isPingUnanswered: true)])
    }

    @Test mutating func silenceInTheMiddleOfAResponseLeadsToAPingToo() {
        #expect(
            run(seconds: 10, hasStreams: true) == [5: .ping, 7: .retire(isPingUnanswered: true), 10: .abort])
    }

    @Test mutating func aQuietStreamWhoseOriginAnswersIsPingedOnlyRarely() {
        #expect(run(seconds: 5, hasStreams: true) == [5: .ping])
        liveness.receivedAnswer()
        #expect(run(seconds: 305, hasStreams: true) == [305: .ping])
    }

    @Test mutating func aSlowOriginGetsOnlyTwoPingsBetweenItsMessages() {
        for _ in 1...2 {
            liveness.sent(at: now)
            #expect(run(seconds: 1) == [1: .ping])
            liveness.receivedAnswer()
        }
        liveness.sent(at: now)
        #expect(run(seconds: 60) == [3: .retire(isPingUnanswered: false)])

        liveness.receivedMessage()
        liveness.sent(at: now)
        #expect(run(seconds: 1) == [1: .ping])
    }
}
