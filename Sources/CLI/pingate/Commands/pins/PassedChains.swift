import Arguments
import Glibc
import Installation
import Journal
import Policy
import Support

extension Option {
    static let seenSince = Option(
        "since", "WHEN", "Use chains seen since a time ago, a day or an RFC 3339 time (default: 30d)")
}

extension Invocation {
    /// From the journal, newest first for each endpoint.
    func passedChains(in state: FilePath, database: DatabaseSettings? = nil) throws(Problem) -> [PassedChain]
    {
        let since = try Timestamp(since: value(of: .seenSince) ?? "30d")
        let journal = try JournalSource(
            state: state, database: database, withChains: true, warn: Terminal.warning
        ).location
            .existing()
        let seen = try journal?.seenChains(of: nil, since: since) ?? []
        return seen.filter { $0.sighting.refusal == nil }.map { seen in
            PassedChain(
                endpoint: seen.sighting.endpoint, chain: seen.sighting.chain, path: seen.sighting.path,
                missedReportOnlyPins: seen.sighting.missedReportOnlyPins, lastSeen: seen.lastSeen)
        }
    }

    /// The configuration without the pin file that the shell has just emptied to hold this command's output.
    func configurationBesideOutput() throws(Problem) -> Configuration {
        try Configuration.read(configFile, with: PinFileSelection(excluding: \.isStandardOutput)).get()
    }
}

extension Timestamp {
    /// The value of a `--since` option.
    init(since text: String) throws(Problem) {
        guard
            let time = Duration(withUnit: text).map({ .now - $0 }) ?? Timestamp(rfc3339: text)
                ?? CalendarDay(text)?.start
        else {
            throw Problem(
                "--since \(text.quoted) is not a time",
                hint: "write 30m, 1h, 7d, 2027-06-30 or 2027-06-30T09:00:00Z")
        }
        self = time
    }
}

extension FilePath {
    fileprivate var isStandardOutput: Bool {
        var (file, output) = (stat(), stat())
        return stat(text, &file) == 0 && fstat(STDOUT_FILENO, &output) == 0
            && (file.st_dev, file.st_ino) == (output.st_dev, output.st_ino)
    }
}
