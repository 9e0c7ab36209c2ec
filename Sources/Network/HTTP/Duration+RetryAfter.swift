import Support

extension Duration {
    /// The wait that a `Retry-After` field asks for, as seconds or as a date like
    /// `Sun, 06 Nov 1994 08:49:37 GMT`. It is cut to an hour, so that one wrong answer stops nothing for long.
    package init?(retryAfter text: String, at now: Timestamp) {
        guard let wait = Self.delay(text) ?? Self.date(text).map({ $0 - now }) else { return nil }
        self = min(max(wait, .zero), .hours(1))
    }

    private static func delay(_ text: String) -> Duration? {
        guard !text.isEmpty, text.utf8.allSatisfy(\.isASCIIDigit) else { return nil }
        return .seconds(UInt32(text) ?? .max)
    }

    private static func date(_ text: String) -> Timestamp? {
        let months = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
        let words = text.split(separator: " ").map(String.init)
        guard words.count == 6, let month = months.firstIndex(of: words[2]), let year = Int(digits: words[3]),
            let day = Int(digits: words[1]).flatMap({ CalendarDay(year: year, month: month + 1, day: $0) })
        else { return nil }
        return Timestamp(rfc3339: "\(day)T\(words[4])Z")
    }
}
