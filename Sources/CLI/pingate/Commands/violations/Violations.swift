import Arguments
import Glibc
import Installation
import Journal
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
        try invocation.refuse(.csv, togetherWith: .json)
        try invocation.refuse(.totals, togetherWith: .follow)
        try invocation.refuse(.totals, togetherWith: ViolationFilter.Term.limit.option)
        let filter = try ViolationFilter(invocation)
        let site = try invocation.site()
        let source = try JournalSource(
            state: site.state, database: site.settings.database, withChains: false, warn: Terminal.warning)
        let style = invocation.listingStyle(for: filter)
        var listing = ViolationListing(style: style)
        if invocation.has(.totals) {
            listing.add(try source.location.existing()?.totals(matching: filter) ?? [])
        } else {
            listing.begin()
            var position: JournalPosition?
            repeat {
                if position != nil { try source.refresh() }
                // Opened in each round, since with --follow it may not exist yet, or be only a snapshot.
                let journal = try source.location.existing()
                position = try journal?.readViolations(matching: filter, after: position) { listing.add($0) }
                listing.flush()
            } while invocation.has(.follow) && outputStaysOpen(forMilliseconds: 200)
        }
        if let id = filter.id, listing.isEmpty {
            Terminal.error(id.notFound)
            return .no
        }
        if listing.isEmpty, style == .table { Terminal.note("no violations") }
        return .fine
    }
}

extension Invocation {
    fileprivate func refuse(_ one: Option, togetherWith other: Option) throws(Problem) {
        guard has(one), has(other) else { return }
        throw Problem("--\(one.name) and --\(other.name) do not go together", hint: "leave one of them out")
    }

    fileprivate func listingStyle(for filter: ViolationFilter) -> ViolationListing.Style {
        if has(.json) { return .json }
        if has(.csv) { return .csv }
        return filter.id == nil ? .table : .full
    }
}

/// Pauses, and returns false if the reader of standard output has gone, as after `| head -1`.
private func outputStaysOpen(forMilliseconds pause: Int32) -> Bool {
    var output = pollfd(fd: STDOUT_FILENO, events: 0, revents: 0)
    return poll(&output, 1, pause) <= 0
}

extension ViolationFilter {
    fileprivate init(_ invocation: Invocation) throws(Problem) {
        self.init()
        id = try invocation.operands.first.map(ViolationID.init(typed:))
        for term in Term.allCases {
            if let text = invocation.value(of: term.option) { try set(term, to: text) }
        }
    }
}
