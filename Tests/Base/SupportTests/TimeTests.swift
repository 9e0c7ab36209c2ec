import Support
import TestSupport
import Testing

struct TimeTests {
    @Test(arguments: [
        "2001-09-09T01:46:40Z", "2001-09-09t01:46:40.000z", "2001-09-09 03:46:40+02:00",
        "2001-09-08T20:16:40.0004-05:30",
    ])
    func everySpellingOfAMomentIsThatMoment(text: String) {
        #expect(Timestamp(rfc3339: text) == Timestamp(seconds: 1_000_000_000))
    }

    @Test(arguments: [
        "2027-06-30", "2027-06-30T09:00:00", "2027-02-29T00:00:00Z", "2027-06-30T24:00:00Z",
        "2027-06-30T09:00:00+25:00", "2027-06-30T٠٩:00:00Z",
    ])
    func aVagueOrImpossibleMomentIsRefused(text: String) { #expect(Timestamp(rfc3339: text) == nil) }

    @Test func momentsRoundTripOnBothSidesOf1970() {
        var random = SeededGenerator(seed: 4)
        for _ in 0..<100 {
            let time = Timestamp(
                milliseconds: .random(in: -9_000_000_000_000...99_000_000_000_000, using: &random))
            #expect(Timestamp(rfc3339: time.precise) == time)
            #expect(time.day.start <= time)
            #expect(time < time.day.start + .days(1))
        }
    }

    @Test func onlyRealDaysAreDays() {
        #expect(CalendarDay("2028-02-29")?.description == "2028-02-29")
        #expect(
            ["2100-02-29", "2027-04-31", "2027-6-30", "30-06-2027"].allSatisfy { CalendarDay($0) == nil })
    }

    @Test func durationsTakeOneUnit() {
        #expect(Duration(withUnit: "250ms") == .milliseconds(250))
        #expect(Duration(withUnit: "7 D") == .hours(168))
        #expect(["90s", "120s", "0d"].map { Duration(withUnit: $0)?.withUnit } == ["90s", "2m", "0s"])
        #expect(
            ["5", "s", "-5s", "1.5h", "1h30m", "99999999999d"].allSatisfy { Duration(withUnit: $0) == nil })
    }
}
