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

    private static func readings(of text: String) -> [CalendarDay] {
        if let day = CalendarDay(text) ?? Timestamp(rfc3339: text)?.day { return [day] }
        let time = /[t ]\s*\d{1,2}:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?z?|utc|gmt/
        let words = text.lowercased().replacing(time, with: " ").split { "-/., ".contains($0) }
        if words.count == 1, words[0].count == 8, let number = Int(digits: words[0]) {
            let day = CalendarDay(year: number / 10000, month: number / 100 % 100, day: number % 100)
            return day.map { $0.year >= 1970 ? [$0] : [] } ?? []
        }
        guard words.count == 3, let yearIndex = words.firstIndex(where: { $0.count == 4 && Int($0) != nil }),
            yearIndex != 1, let year = Int(digits: words[yearIndex])
        else { return [] }
        let rest = yearIndex == 0 ? (words[1], words[2]) : (words[0], words[1])
        let orders = yearIndex == 0 ? [rest] : [rest, (rest.1, rest.0)]
        return orders.compactMap { month, day in
            let named = monthNames.firstIndex { month.count >= 3 && $0.hasPrefix(month) }.map { $0 + 1 }
            let digits = ["st", "nd", "rd", "th"].contains(day.suffix(2)) ? day.dropLast(2) : day
            guard let month = named ?? Int(digits: month), let day = Int(digits: digits) else { return nil }
            return CalendarDay(year: year, month: month, day: day)
        }
    }
}
