import Glibc

/// A moment of wall-clock time, to the millisecond.
package struct Timestamp: Hashable, Comparable, Sendable, JSONString {
    /// Since 1970-01-01T00:00:00Z.
    package let milliseconds: Int64

    package init(milliseconds: Int64) { self.milliseconds = milliseconds }
    package init(seconds: Int) { milliseconds = Int64(seconds) * 1000 }

    /// The last second of the year 9999.
    package static let distantFuture = Timestamp(seconds: 253_402_300_799)

    package static var now: Timestamp {
        var time = timespec()
        clock_gettime(CLOCK_REALTIME, &time)
        return Timestamp(milliseconds: Int64(time.tv_sec) * 1000 + Int64(time.tv_nsec) / 1_000_000)
    }

    package init?(rfc3339 text: String) {
        let shape = /(.{10})[Tt ](\d\d):(\d\d):(\d\d)(?:\.(\d+))?(?:[Zz]|([+-])(\d\d):(\d\d))/
        guard let match = text.wholeMatch(of: shape) else { return nil }
        let (_, date, hour, minute, second, fraction, sign, zoneHour, zoneMinute) = match.output
        guard let day = CalendarDay(String(date)),
            let time = Self.seconds(hour, minute, second),
            let zone = Self.seconds(zoneHour, zoneMinute, nil),
            let thousandths = Int(((fraction ?? "") + "000").prefix(3))
        else { return nil }
        let offset = sign == "-" ? -zone : zone
        self = day.start + .seconds(time - offset) + .milliseconds(thousandths)
    }

    private static func seconds(_ hour: Substring?, _ minute: Substring?, _ second: Substring?) -> Int? {
        guard let hour = Int(hour ?? "0"), let minute = Int(minute ?? "0"), let second = Int(second ?? "0"),
            hour < 24, minute < 60, second <= 60
        else { return nil }
        return hour * 3600 + minute * 60 + second
    }

    /// Whole seconds since 1970, rounded down.
    package var seconds: Int { Int((milliseconds - thousandths) / 1000) }
    package var day: CalendarDay { CalendarDay(fields) }

    /// RFC 3339 in UTC, to the second.
    package var description: String { dateAndTime + "Z" }

    /// RFC 3339 in UTC, to the millisecond.
    package var precise: String { "\(dateAndTime).\(padded(thousandths, 3))Z" }

    /// RFC 9110, section 5.6.7.
    package var httpDate: String { formatted("%a, %d %b %Y %H:%M:%S GMT") }

    /// In UTC, by a format of `strftime`. The process never leaves the C locale.
    package func formatted(_ format: String) -> String {
        var time = fields
        return String(unsafeUninitializedCapacity: 64) { space in
            space.withMemoryRebound(to: CChar.self) { text in
                text.baseAddress.map { strftime($0, text.count, format, &time) } ?? 0
            }
        }
    }

    private var dateAndTime: String { formatted("%4Y-%m-%dT%H:%M:%S") }

    private var thousandths: Int64 { (milliseconds % 1000 + 1000) % 1000 }

    private var fields: tm {
        var time = seconds
        var fields = tm()
        gmtime_r(&time, &fields)
        return fields
    }

    package static func < (left: Self, right: Self) -> Bool { left.milliseconds < right.milliseconds }
    package static func - (time: Self, span: Duration) -> Self { time + (.zero - span) }
    package static func - (end: Self, start: Self) -> Duration {
        .milliseconds(end.milliseconds - start.milliseconds)
    }
    package static func + (time: Self, span: Duration) -> Self {
        Timestamp(milliseconds: time.milliseconds + span.wholeMilliseconds)
    }
}

/// A day in UTC.
package struct CalendarDay: Hashable, Comparable, Sendable, JSONString {
    package let year: Int
    package let month: Int
    package let day: Int

    package init?(year: Int, month: Int, day: Int) {
        guard (0...9999).contains(year), (1...12).contains(month), (1...31).contains(day) else { return nil }
        self.year = year
        self.month = month
        self.day = day
        // A day that does not exist, such as 30 February, comes back as one in the next month.
        guard start.day == self else { return nil }
    }

    /// `YYYY-MM-DD`.
    package init?(_ text: String) {
        let parts = text.split(separator: "-", omittingEmptySubsequences: false)
        let numbers = parts.compactMap { Int(digits: $0) }
        guard parts.map(\.count) == [4, 2, 2], numbers.count == 3 else { return nil }
        self.init(year: numbers[0], month: numbers[1], day: numbers[2])
    }

    fileprivate init(_ fields: tm) {
        year = Int(fields.tm_year) + 1900
        month = Int(fields.tm_mon) + 1
        day = Int(fields.tm_mday)
    }

    package var start: Timestamp {
        var fields = tm()
        fields.tm_year = Int32(year - 1900)
        fields.tm_mon = Int32(month - 1)
        fields.tm_mday = Int32(day)
        return Timestamp(seconds: timegm(&fields))
    }

    package var description: String { "\(padded(year, 4))-\(padded(month, 2))-\(padded(day, 2))" }

    package static func < (left: Self, right: Self) -> Bool {
        (left.year, left.month, left.day) < (right.year, right.month, right.day)
    }
}

private func padded(_ number: some BinaryInteger, _ width: Int) -> String {
    let digits = String(Int(number))
    return String(repeating: "0", count: max(0, width - digits.utf8.count)) + digits
}
