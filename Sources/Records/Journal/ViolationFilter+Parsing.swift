import Addresses
import Support

extension ViolationFilter {
    /// The conditions that a person can set. Each has the same name as an option and as a query parameter.
    package enum Term: String, CaseIterable, Sendable {
        case since, until, host, kind, action, caller, search, limit
    }

    package mutating func set(_ term: Term, to written: String) throws(Problem) {
        switch term {
        case .since: since = try Timestamp(dateOrAge: written)
        case .until: until = try Timestamp(dateOrAge: written)
        case .host:
            let (name, writtenPort) = try Endpoint.split(written)
            host = try HostName(parsing: name)
            port = writtenPort
        case .kind: kind = try Self.choice(written, of: "a kind of violation")
        case .action: action = try Self.choice(written, of: "an action")
        case .caller: caller = written
        case .search: text = written.trimmed.lowercased()
        case .limit:
            guard let count = Int(digits: written), count > 0 else {
                throw Problem(
                    "\(written.quoted) is not a number of records", hint: "write a whole number from 1")
            }
            limit = count
        }
    }

    private static func choice<Choice: RawRepresentable<String> & CaseIterable>(
        _ text: String, of noun: String
    )
        throws(Problem) -> Choice
    {
        if let chosen = Choice(rawValue: text.lowercased()) { return chosen }
        let words = Choice.allCases.map(\.rawValue)
        let suggestion = text.nearest(among: words).map { "did you mean \($0)?" }
        throw Problem(
            "\(text.quoted) is not \(noun)",
            hint: suggestion ?? "write one of \(words.joined(separator: ", "))")
    }
}

extension Timestamp {
    /// A time as a person gives it to a filter: how long ago, a day, or an RFC 3339 time.
    package init(dateOrAge text: String) throws(Problem) {
        let century = Duration.days(36500)
        let ago = Duration(withUnit: text).map { Timestamp.now - min($0, century) }
        guard let time = ago ?? Timestamp(rfc3339: text) ?? CalendarDay(text)?.start else {
            throw Problem(
                "\(text.quoted) is not a time", hint: "write 30m, 1h, 7d, 2027-06-30 or 2027-06-30T09:00:00Z")
        }
        self = time
    }
}
