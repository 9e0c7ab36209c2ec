import EventLoop
import Support
import Testing

@testable import Console
@testable import Telemetry

struct PartnerHistoryTests {
    private let partner = PartnerName(nil)

    @Test func readingsBecomeBucketsThatAgeOut() {
        let traffic = Traffic()
        let meter = traffic.makeMeter(for: partner, calledBy: nil)
        var history = PartnerHistory()
        func read(_ outcomes: [RequestOutcome], at second: Int) {
            for outcome in outcomes {
                meter.count(outcome, taking: ExchangeTimes(began: Moment(milliseconds: 0)))
            }
            history.add(reading: traffic.partners, at: Timestamp(seconds: second))
        }
        func buckets(over period: PartnerHistory.Period, at second: Int) -> [[Int]] {
            history.buckets(of: partner, over: period, at: Timestamp(seconds: second)).map {
                [$0.start.seconds, $0.counts.requests, $0.counts.errors]
            }
        }
        read([.status2xx, .status4xx], at: 1)
        read([.status5xx], at: 6)
        read([], at: 11)
        read([.unanswered, .relay], at: 25)
        #expect(buckets(over: .quarterHour, at: 30) == [[0, 3, 1], [20, 2, 1]])
        #expect(buckets(over: .quarterHour, at: 905) == [[20, 2, 1]])
        #expect(buckets(over: .hour, at: 905) == [[0, 5, 2]])
        read([.status2xx], at: 90_000)
        #expect(buckets(over: .day, at: 90_000) == [[90_000, 1, 0]])
    }
}
