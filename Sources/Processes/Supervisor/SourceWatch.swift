import Policy
import Support

/// Notices when the configuration's files no longer hold what was last read from them.
struct SourceWatch {
    /// How often the supervisor looks at the files.
    static let interval = Duration.milliseconds(200)

    private let sources: SourceSnapshot
    private var files: FileWatch

    init(_ sources: SourceSnapshot, at now: ContinuousClock.Instant) {
        self.sources = sources
        files = FileWatch(sources.paths)
        // A file may have changed since `sources` was read, so the contents are compared once in any case.
        files.noteChange(at: now)
    }

    /// Whether the files differ from what was last read, and have stopped changing.
    mutating func hasSettledChange(at now: ContinuousClock.Instant) -> Bool {
        files.hasSettledChange(at: now) && sources.reread() != sources
    }

    /// Whether `reading` includes a file, such as a new one, that may still be being written. If so, the
    /// reload should wait, and `hasSettledChange` reports the change again a moment later.
    mutating func postpones(
        _ reading: SourceSnapshot, at now: ContinuousClock.Instant, wallClock: Timestamp = .now
    ) -> Bool {
        guard reading.paths.contains(where: { FileWatch.mayStillBeWritten($0, at: wallClock) }) else {
            return false
        }
        files.noteChange(at: now)
        return true
    }
}
