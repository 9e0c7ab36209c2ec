import Policy
import Support

/// Notices when the configuration's files no longer hold what was last read from them.
struct SourceWatch {
    static let interval = Duration.milliseconds(200)

    private let sources: SourceSnapshot
    private var files: FileWatch

    init(_ sources: SourceSnapshot) {
        self.sources = sources
        files = FileWatch(sources.paths)
        // A file may have changed between the reading and now.
        files.noteChange()
    }

    /// True once the files differ from what was last read, and have been still for a moment.
    mutating func hasSettledChange() -> Bool { files.hasSettledChange() && sources.reread() != sources }

    /// Whether a reading met a file, such as a new one, that may still be being written. If so, the
    /// change is reported again a moment later.
    mutating func postpones(_ reading: SourceSnapshot) -> Bool {
        guard reading.paths.contains(where: FileWatch.mayStillBeWritten) else { return false }
        files.noteChange()
        return true
    }
}
