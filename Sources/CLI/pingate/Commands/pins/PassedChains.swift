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
    /// The chains in the journal that passed since the time in `--since`, newest first for each endpoint.
    func passedChains(of configuration: Configuration) throws(Problem) -> [PassedChain] {
        let since = try seenSince()
        let journal = try JournalSource(
            state: StateFolder(configuration.state), database: configuration.keychain.database,
            withChains: true, warn: Terminal.warning)
        return try journal.passedChains(since: since)
    }

    /// The configuration without the pin file that the shell has just emptied to hold this command's output.
    func configurationBesideOutput() throws(Problem) -> Configuration {
        try Configuration.read(configFile, with: PinFileSelection(excluding: \.isStandardOutput)).get()
    }

    private func seenSince() throws(Problem) -> Timestamp {
        let text = value(of: .seenSince) ?? "30d"
        if let ago = Duration(withUnit: text) { return .now - ago }
        if let time = Timestamp(rfc3339: text) { return time }
        if let day = CalendarDay(text) { return day.start }
        throw Problem(
            "--since \(text.quoted) is not a time",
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
