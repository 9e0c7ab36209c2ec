import Support

/// A journal whose usage record a relay can read or fill.
protocol UsageRelayEnd: JournalIntake {
    /// Zero if there is no usage.
    func latestUsageChange() throws(Problem) -> Int64
    func usage(changedAfter change: Int64, limit: Int) throws(Problem) -> [UsageChange]
    /// The source's number for the last change that the relay brought here. Zero if it has brought none.
    func usageProgress(of relay: String) throws(Problem) -> Int64
    func noteUsageProgress(_ change: Int64, of relay: String) throws(Problem)
}

/// Copies the usage rows that have changed in one journal to another. As with a `JournalRelay`, the
/// destination stores the progress, so one that is restored from a backup is sent what it lost.
struct UsageRelay {
    private static let batchSize = 1000

    private let name: String
    private let source: any UsageRelayEnd
    private let destination: any UsageRelayEnd

    init(named name: String, from source: any UsageRelayEnd, to destination: any UsageRelayEnd) {
        self.name = "usage:\(name)"
        self.source = source
        self.destination = destination
    }

    func drain() throws(Problem) {
        var progress = try destination.usageProgress(of: name)
        let latest = try source.latestUsageChange()
        // A source that is behind the progress has been replaced or restored, and is read from its start.
        if latest < progress { progress = 0 }
        while progress < latest {
            let changes = try source.usage(changedAfter: progress, limit: Self.batchSize)
            guard let last = changes.last else { return }
            try destination.append(usage: changes.map(\.row))
            try destination.noteUsageProgress(last.number, of: name)
            progress = last.number
        }
    }
}
