import Addresses
import Arguments
import Glibc
import Installation
import Journal
import Policy
import Support

extension Option {
    fileprivate static let follow = Option("follow", nil, "Keep printing new ones as they come")
    fileprivate static let totals = Option("summary", nil, "Count them by host and kind")
    fileprivate static let csv = Option("csv", nil, "Print CSV that is safe to open in a spreadsheet")
}

extension ViolationFilter.Term {
    fileprivate var option: Option {
        switch self {
        case .since: Option(rawValue, "WHEN", "Only since a time ago (1h, 7d), a day or an RFC 3339 time")
        case .until: Option(rawValue, "WHEN", "Only before such a time")
        case .host: Option(rawValue, "HOST", "Only for this host")
        case .kind: Option(rawValue, "KIND", "Only of this kind, such as pin-mismatch")
        case .action: Option(rawValue, "ACTION", "Only those blocked, or only those reported")
        case .caller: Option(rawValue, "NAME", "Only from this caller")
        case .search: Option(rawValue, "TEXT", "Only with this in the host's or the caller's name")
        case .limit: Option(rawValue, "COUNT", "Only the newest so many")
        }
    }
}

extension Command {
    static let violations = Command(
        "violations", summary: "List what was refused or reported, oldest first, or show one in full",
        operands: ["[ID]"],
        options: ViolationFilter.Term.allCases.map(\.option) + [.follow, .totals, .csv, .json],
        example: "pingate violations --since 1h --host api.bank.example"
    ) { invocation in
        for (one, other) in [
            (Option.csv, Option.json), (.totals, .follow), (.totals, ViolationFilter.Term.limit.option),
        ]
        where invocation.has(one) && invocation.has(other) {
            throw Problem(
                "--\(one.name) and --\(other.name) do not go together", hint: "leave one of them out")
        }
        let filter = try ViolationFilter(invocation)
        let places = try Configuration.locations(invocation.configFile)
        let source = try JournalSource(
            state: places.state, database: places.keychain.database, withChains: false, warn: Terminal.warning
        )
        let location = source.location
        let style: ViolationListing.Style =
            invocation.has(.json) ? .json : invocation.has(.csv) ? .csv : filter.id == nil ? .table : .full
        var listing = ViolationListing(style: style)
        if invocation.has(.totals) {
            listing.add(try location.existing()?.totals(matching: filter) ?? [])
        } else {
            listing.begin()
            var (journal, position) = ((any JournalStore)?.none, JournalPosition?.none)
            repeat {
                if position != nil { try source.refresh() }
                journal = try journal ?? location.existing()
                position = try journal?.readViolations(matching: filter, after: position) { listing.add($0) }
                listing.flush()
            } while invocation.has(.follow) && outputStaysOpen(forMilliseconds: 200)
        }
        if let id = filter.id, listing.isEmpty {
            Terminal.error(
                Problem(
                    "no violation has the id \(id)", hint: "it may be another gateway's, or past retention"))
            return .no
        }
        if listing.isEmpty, style == .table { Terminal.note("no violations") }
        return .fine
    }
}

/// Pauses, and notices a reader that has gone, as after `| head -1`.
private func outputStaysOpen(forMilliseconds pause: Int32) -> Bool {
    var output = pollfd(fd: STDOUT_FILENO, events: 0, revents: 0)
    return poll(&output, 1, pause) <= 0
}

extension ViolationFilter {
    fileprivate init(_ invocation: Invocation) throws(Problem) {
        self.init()
        if let text = invocation.operands.first {
            id = ViolationID(text.trimmed)
            guard id != nil else {
                throw Problem(
                    "\(text.quoted) is not a violation's id",
                    hint: "copy the id from the refusal or the list; to choose a host, write --host HOST")
            }
        }
        for term in Term.allCases {
            if let text = invocation.value(of: term.option) { try set(term, to: text) }
        }
    }
}
