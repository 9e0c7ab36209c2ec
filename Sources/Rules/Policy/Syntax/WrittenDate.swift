import Support

extension CalendarDay {
    private static let monthNames = [
        "january", "february", "march", "april", "may", "june", "july", "august", "september", "october",
        "november", "december",
    ]

    /// A date in any usual spelling that has only one meaning. A time of day is dropped.
    init(written text: String) throws(Problem) {
        let readings = text.utf8.count <= 64 ? Self.readings(of: text) : []
        guard let day = readings.first else {
            throw Problem("\(text.quoted) is not a date", hint: "write it as YYYY-MM-DD, like 2027-06-30")
        }
        if let other = readings.last, other != day {
            throw Problem("\(text.quoted) could be \(day) or \(other)", hint: "write it as YYYY-MM-DD")
        }
        self = day
    }

    /// Each day that the text could mean. 01/02/2027 has two.
    private static func readings(of text: String) -> [CalendarDay] {
        if let day = CalendarDay(text) ?? Timestamp(rfc3339: text)?.day { return [day] }
        let timeOfDay = /[t ]\s*\d{1,2}:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?z?|utc|gmt/
        let words = text.lowercased().replacing(timeOfDay, with: " ").split { "-/., ".contains($0) }
        if words.count == 1, let day = CalendarDay(eightDigits: words[0]) { return [day] }
        guard words.count == 3 else { return [] }
        let candidates: [CalendarDay?] =
            switch words.firstIndex(where: { $0.count == 4 && Int($0) != nil }) {
            case 0: [CalendarDay(yearWord: words[0], month: words[1], day: words[2])]
            case 2:
                [
                    CalendarDay(yearWord: words[2], month: words[0], day: words[1]),
                    CalendarDay(yearWord: words[2], month: words[1], day: words[0]),
                ]
            default: []
            }
        return candidates.compactMap(\.self)
    }

    /// YYYYMMDD. A year before 1970 suggests that the digits are in another order.
    private init?(eightDigits word: Substring) {
        guard word.count == 8, let number = Int(digits: word), number / 10000 >= 1970 else { return nil }
        self.init(year: number / 10000, month: number / 100 % 100, day: number % 100)
    }

    /// The month may be a name, whole or shortened, and the day may be an ordinal such as 30th.
    private init?(yearWord: Substring, month: Substring, day: Substring) {
        let monthIndex = Self.monthNames.firstIndex { month.count >= 3 && $0.hasPrefix(month) }
        let isOrdinal = ["st", "nd", "rd", "th"].contains(day.suffix(2))
        guard let year = Int(digits: yearWord),
            let month = monthIndex.map({ $0 + 1 }) ?? Int(digits: month),
            let day = Int(digits: isOrdinal ? day.dropLast(2) : day)
        else { return nil }
        self.init(year: year, month: month, day: day)
    }
}
