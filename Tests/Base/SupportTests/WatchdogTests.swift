import Testing

@testable import Support

struct WatchdogTests {
    private let watchdog = Watchdog(limitInTicks: 2)

    private func ticks(_ count: Int) -> [String?] { (0..<count).map { _ in watchdog.tick() } }

    @Test func workIsStuckOnlyPastTheLimitAndUntilItEnds() {
        watchdog.watch("signing") { #expect(ticks(3) == [nil, nil, "signing"]) }
        #expect(ticks(5).allSatisfy { $0 == nil })
    }

    @Test func workWithATimeoutOfItsOwnIsStuckOnlyPastThatToo() {
        watchdog.watch("connecting", allowing: .seconds(1)) {
            #expect(ticks(5) == [nil, nil, nil, nil, "connecting"])
        }
    }

    @Test func aQueueThatMovesIsNotStuck() {
        watchdog.watch("signing") {
            for _ in 0..<10 { watchdog.watch("signing") { #expect(ticks(2) == [nil, nil]) } }
        }
    }

    @Test func otherWorkDoesNotHideWhatIsStuck() {
        watchdog.watch("signing") {
            for _ in 0..<2 { watchdog.watch("reading") { #expect(watchdog.tick() == nil) } }
            #expect(watchdog.tick() == "signing")
        }
    }

    @Test func aPauseIsNotCounted() {
        watchdog.watch("signing") {
            watchdog.pause { #expect(ticks(10).allSatisfy { $0 == nil }) }
            #expect(ticks(3) == [nil, nil, "signing"])
        }
    }
}
