import EventLoop
import Testing

@testable import Telemetry

struct TimesTests {
    private func at(_ milliseconds: Int64) -> Moment { Moment(milliseconds: milliseconds) }

    private func phases(of times: ExchangeTimes) -> [ExchangePhase: Int64] {
        var lengths: [ExchangePhase: Int64] = [:]
        times.forEachPhase { lengths[$0] = $1 }
        return lengths
    }

    @Test func aFirstRequestTakesOverItsTunnelsDialsButNotItsCallersPause() {
        let timeline = DialTimeline()
        let entries: [(ExchangePhase, Int64)] = [
            (.dns, 1), (.connect, 3), (.handshake, 7), (.connect, 107), (.handshake, 111),
        ]
        for (phase, time) in entries { timeline.enter(phase, at: at(time)) }
        var tunnel = ExchangeTimes(began: at(0))
        tunnel.connected = at(131)
        tunnel.dialSteps = timeline.steps(until: at(131))

        var request = ExchangeTimes(began: at(1000))
        request.include(openingOfTunnel: tunnel)
        request.prepared = at(1005)
        request.connected = at(1010)
        request.answered = at(1050)
        request.ended = at(1100)
        #expect(
            phases(of: request) == [
                .wait: 11, .dns: 2, .connect: 8, .handshake: 120, .response: 40, .total: 181,
            ])
        #expect(request.millisecondsInAll == 231)
        #expect(request.millisecondsToAnswer == 50)
    }

    @Test func aRelaysPhasesEndOnceItIsConnected() {
        var relay = ExchangeTimes(began: at(0))
        relay.connected = at(5)
        relay.ended = at(60_000)
        #expect(phases(of: relay) == [.wait: 5, .total: 5])
    }

    @Test func aQuantileFallsInTheBucketOfItsRank() {
        let counters = Counters(count: Histogram.width)
        #expect(Histogram(in: counters.values, at: 0).milliseconds(atQuantile: 0.5) == nil)
        for duration in Array(repeating: Int64(30), count: 98) + [400, 99_000] {
            counters.observe(milliseconds: duration, inHistogramAt: 0)
        }
        let histogram = Histogram(in: counters.values, at: 0)
        #expect(histogram.count == 100)
        #expect(histogram.sumMilliseconds == 102_340)
        #expect([0.49, 0.985, 1].map(histogram.milliseconds(atQuantile:)) == [38, 375, 10_000])
    }
}
