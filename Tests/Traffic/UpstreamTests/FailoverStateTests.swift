import Addresses
import EventLoop
import TestSupport
import Testing

@testable import Upstream

@Suite struct FailoverStateTests {
    private typealias Place = FailoverState.Place

    private let primary = Place(endpoint: 0, address: nil)
    private let standby = Place(endpoint: 1, address: nil)

    private func second(_ count: Int64) -> Moment { Moment(milliseconds: count * 1000) }

    private func first(in state: FailoverState) -> Int? { state.choice(after: [], resolved: [:])?.endpoint }

    @Test func oneFailureMovesTrafficAndOnlyALaterDialBringsItBack() {
        var state = FailoverState(endpointCount: 2)
        _ = state.failed(primary, .timedOut, dialledAt: second(1), at: second(3))
        #expect(first(in: state) == 1)
        #expect(!state.isPreferred(primary))
        _ = state.passed(primary, dialledAt: second(2), at: second(4))
        #expect(first(in: state) == 1)
        _ = state.passed(primary, dialledAt: second(4), at: second(5))
        #expect(first(in: state) == 0)
        #expect(!state.isPreferred(standby))
    }

    @Test(arguments: [true, false]) func anOnlyEndpointRestsIfItKeepsCallersWaiting(timesOut: Bool) {
        var state = FailoverState(endpointCount: 1)
        for turn in 1...2 as ClosedRange<Int64> {
            #expect(first(in: state) == 0)
            _ = state.failed(
                primary, timesOut ? .timedOut : .refused, dialledAt: second(turn), at: second(turn))
        }
        #expect(first(in: state) == (timesOut ? nil : 0))
        #expect(state.isPreferred(primary))
    }

    @Test func anOnlyEndpointThatServesOthersMeanwhileStaysUp() {
        var state = FailoverState(endpointCount: 1)
        _ = state.passed(primary, dialledAt: second(2), at: second(2))
        for _ in 0..<5 { _ = state.failed(primary, .timedOut, dialledAt: second(1), at: second(3)) }
        #expect(state.isUp(primary))
    }

    @Test func eachStallInARowDoublesTheRest() {
        var state = FailoverState(endpointCount: 2)
        var steps: [FailoverState.RetryStep] = []
        for turn in 1...6 as ClosedRange<Int64> {
            let now = second(turn * 100)
            let outage = state.failed(primary, .stalled, dialledAt: now, at: now) ?? 0
            steps.append(state.retryStep(for: primary, outage: outage, at: now))
            _ = state.passed(primary, dialledAt: now, at: now)
            #expect(state.retryStep(for: primary, outage: outage, at: now) == .stop)
        }
        let pauses: [Int64] = [4000, 8000, 16_000, 32_000, 64_000, 64_000]
        let expected = pauses.map { FailoverState.RetryStep.wait(milliseconds: $0) }
        #expect(steps == expected)
    }

    @Test func inAnyOrderOfEventsTheBestPlaceComesFirstAndEveryOutageIsRetried() {
        let addresses = (1...3).map { SocketAddress(ip: .loopback, port: $0) }
        for seed in 1...200 as ClosedRange<UInt64> {
            var random = SeededGenerator(seed: seed)
            var state = FailoverState(endpointCount: 3)
            var known: [[SocketAddress?]] = [[nil], [nil], [nil]]
            var outages: [Place: Int] = [:]
            for step in 1...40 as ClosedRange<Int64> {
                let now = second(step)
                let start = second(step - .random(in: 0...2, using: &random))
                let endpoint = Int.random(in: 0..<3, using: &random)
                let place = Place(
                    endpoint: endpoint, address: known[endpoint].randomElement(using: &random) ?? nil)
                switch Int.random(in: 0..<6, using: &random) {
                case 0:
                    let chosen: [SocketAddress] = Array(addresses.shuffled(using: &random).suffix(2))
                    known[endpoint] = chosen
                    state.resolved(endpoint: endpoint, to: known[endpoint])
                case 1, 2:
                    _ = state.passed(place, dialledAt: start, at: now)
                case let kind:
                    let failures: [FailoverState.Failure] = [.refused, .timedOut, .stalled]
                    if let outage = state.failed(place, failures[kind - 3], dialledAt: start, at: now) {
                        outages[place] = outage
                    }
                }
                let places = known.indices.flatMap { index in
                    known[index].map { Place(endpoint: index, address: $0) }
                }
                var order: [Place] = []
                while let choice = state.choice(after: Set(order), resolved: [:]) { order += choice.places }
                let up = places.filter(state.isUp)
                #expect(Array(order.prefix(up.count)) == up, "seed \(seed)")
                #expect(up.first.map(state.isPreferred) != false, "seed \(seed)")
                for down in places where !state.isUp(down) {
                    let later = state.retryStep(for: down, outage: outages[down] ?? 0, at: now + .seconds(64))
                    #expect(later == .dial, "seed \(seed)")
                }
            }
        }
    }

    @Test func attemptsShareOneDeadline() {
        var deadline = DialDeadline(total: .seconds(20))
        deadline.beginAttempt(at: second(0), isLast: true)
        #expect(deadline.ofAttempt == .never)
        var ends = [second(0)]
        for isLast in [false, false, true] {
            deadline.beginAttempt(at: ends[ends.count - 1], isLast: isLast)
            ends.append(deadline.ofAttempt)
        }
        #expect(ends == [0, 10, 15, 20].map(second))
        #expect(deadline.hasPassed(at: second(20)))
    }
}
