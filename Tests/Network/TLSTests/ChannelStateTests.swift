import Support
import TestSupport
import Testing

@testable import TLS

@Suite struct ChannelStateTests {
    /// Plays a channel's part against the state, with a count in place of the buffer.
    private struct Reader {
        var state = ReadingState()
        var buffered = 0
        var endsHeard = 0

        mutating func deliver() {
            if state.takeOffer() {
                #expect(!state.isPaused)
                buffered = 0
            }
            if state.takeEnd() != nil {
                endsHeard += 1
                #expect(!state.isPaused)
                #expect(buffered == 0)
            }
        }

        mutating func readable(isEnd: Bool) {
            if state.isPaused || !state.watchesSocket {
                state.stopWatching()
            } else if isEnd {
                state.finishAtEndOfFile(expectingCloseNotify: false)
            } else {
                buffered += 1
                state.noteBufferedInput()
            }
        }
    }

    @Test func theEndIsHeardOnceAndAfterAllInputInAnyOrderOfEvents() {
        for seed in 1...500 as ClosedRange<UInt64> {
            var random = SeededGenerator(seed: seed)
            var reader = Reader()
            for _ in 0..<20 {
                switch Int.random(in: 0..<9, using: &random) {
                case 0, 1: reader.state.pause()
                case 2, 3: _ = reader.state.resume(hasBufferedInput: reader.buffered > 0)
                case 4, 5: reader.readable(isEnd: false)
                case 6: reader.readable(isEnd: true)
                default: reader.deliver()
                }
            }
            // However it was left, a reader that resumes gets everything.
            _ = reader.state.resume(hasBufferedInput: reader.buffered > 0)
            reader.readable(isEnd: true)
            reader.deliver()
            #expect(reader.buffered == 0, "seed \(seed)")
            #expect(reader.endsHeard == 1, "seed \(seed)")
        }
    }

    @Test(arguments: [true, false]) func anEndOfFileAfterAResetIsNoOrdinaryEnd(usesTLS: Bool) throws {
        var state = ReadingState()
        state.noteReset()
        state.finishAtEndOfFile(expectingCloseNotify: usesTLS)
        state.finish(with: .finished)
        guard case .broken? = state.end else { throw Problem("it ended as \(String(describing: state.end))") }
    }

    @Test func atMostOneFINIsSentAndNoneOnceTheStreamIsBroken() {
        for seed in 1...500 as ClosedRange<UInt64> {
            var random = SeededGenerator(seed: seed)
            var state = WritingState()
            var isBroken = false
            var fins = 0
            for _ in 0..<8 {
                let event = Int.random(in: 0..<8, using: &random)
                switch event {
                case 0: state.endWithReset()
                case 1: state.fail()
                case 2, 3, 4: _ = state.end()
                default:
                    guard state.takeFIN() else { continue }
                    fins += 1
                    #expect(!isBroken, "seed \(seed)")
                }
                isBroken = isBroken || event < 2
            }
            #expect(fins <= 1, "seed \(seed)")
        }
    }

    @Test func aStoppedSenderGoesOnOnlyWhenEverythingHasLeft() {
        var state = WritingState()
        let limit = WritingState.highWater
        let changes = [limit, limit + 1, 1, 0, 1].map { state.noteUnsent($0) }
        #expect(changes == [false, true, false, true, false])
    }
}
