import Arguments
import Glibc
import Inspection
import Installation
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

    /// The configuration without the file that the shell has just emptied to hold this command's output.
    func configurationBesideOutput() throws(Problem) -> Configuration {
        try Configuration.read(configFile, with: PinFileSelection(isOutput: \.isStandardOutput)).get()
    }

    /// A time ago, a day or an RFC 3339 time.
    func time(in option: Option) throws(Problem) -> Timestamp? {
        guard let text = value(of: option) else { return nil }
        if let ago = Duration(withUnit: text) { return .now - ago }
        if let time = Timestamp(rfc3339: text) { return time }
        if let day = CalendarDay(text) { return day.start }
        throw Problem(
            "--\(option.name) \(text.quoted) is not a time",
            hint: "write 30m, 1h, 7d, 2027-06-30 or 2027-06-30T09:00:00Z")
    }
}

extension FilePath {
    fileprivate var isStandardOutput: Bool {
        var file = stat()
        var output = stat()
        guard stat(text, &file) == 0, fstat(STDOUT_FILENO, &output) == 0 else { return false }
        return file.st_dev == output.st_dev && file.st_ino == output.st_ino
    }
}
