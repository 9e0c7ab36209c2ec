import Addresses
import Arguments
import Glibc
import Journal
import Policy
import Support

extension Option {
    fileprivate static let since = Option(
        "since", "WHEN", "Only since a time ago (1h, 7d), a day or an RFC 3339 time")
    fileprivate static let ofHost = Option("host", "HOST", "Only for this host")
    fileprivate static let kind = Option("kind", "KIND", "Only of this kind, such as pin-mismatch")
    fileprivate static let follow = Option("follow", nil, "Keep printing new ones as they come")
}

extension Command {
    static let violations = Command(
        "violations", summary: "List what was refused or reported, oldest first, or show one in full",
        operands: ["[ID]"], options: [.since, .ofHost, .kind, .follow, .json],
        example: "pingate violations --since 1h --host api.bank.example"
    ) { invocation in
        let filter = try ViolationFilter(invocation)
        let state = try Configuration.locations(invocation.configFile).state
        var listing = ViolationListing(
            style: invocation.has(.json) ? .json : filter.id == nil ? .table : .full)
        var (journal, position) = (SQLiteJournal?.none, JournalPosition?.none)
        repeat {
            journal = try journal ?? SQLiteJournal.existing(in: state)
            position = try journal?.readViolations(matching: filter, after: position) { listing.add($0) }
            listing.flush()
        } while invocation.has(.follow) && outputStaysOpen(forMilliseconds: 200)

        if let id = filter.id, listing.isEmpty {
            Terminal.error(
                Problem(
                    "no violation has the id \(id)", hint: "it may be another gateway's, or past retention"))
            return .no
        }
        if listing.isEmpty, !invocation.has(.json) { Terminal.note("no violations") }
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
        if let text = invocation.value(of: .since) { since = try Timestamp(since: text) }
        if let text = invocation.value(of: .ofHost) {
            let (name, writtenPort) = try Endpoint.split(text)
            (host, port) = (try HostName(parsing: name), writtenPort)
        }
        if let text = invocation.value(of: .kind) {
            kind = ViolationKind(rawValue: text.lowercased())
            guard kind != nil else {
                let kinds = ViolationKind.allCases.map(\.rawValue)
                throw Problem(
                    "\(text.quoted) is not a kind of violation",
                    hint: text.nearest(among: kinds).map { "did you mean \($0)?" }
                        ?? "the kinds are \(kinds.joined(separator: ", "))")
            }
        }
    }
}
