import Arguments
import Inspection
import Installation
import Journal
import Policy
import Support

extension Option {
    static let seenSince = Option(
        "since", "WHEN", "Use chains seen since a time ago, a day or an RFC 3339 time (default: 30d)")
}

extension Invocation {
    /// The journal, which can be read while the rules have errors.
    func journal(withChains: Bool) throws(Problem) -> JournalSource {
        let locations = try Configuration.locations(configFile)
        return try JournalSource(
            state: StateFolder(locations.state), database: locations.keychain.database,
            withChains: withChains,
            warn: Terminal.warning)
    }

    /// The chains in the journal that were seen since the time in `--since`.
    func seenChains() throws(Problem) -> ChainHistory {
        let since = try time(in: .seenSince) ?? .now - .days(30)
        return try ChainHistory(in: journal(withChains: true), since: since)
    }

    /// A time ago, a day or an RFC 3339 time.
    func time(in option: Option) throws(Problem) -> Timestamp? {
        guard let text = value(of: option) else { return nil }
        do { return try Timestamp(dateOrAge: text) } catch {
            throw Problem("--\(option.name) \(error.message)", hint: error.hint)
        }
    }
}
