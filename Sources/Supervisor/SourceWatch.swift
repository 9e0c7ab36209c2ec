import Glibc
import Policy
import Support

/// Notices when the configuration's files have changed and come to rest. It asks `stat`, which follows
/// symbolic links as a reader does, so a rename or a swapped link is a change like any other.
struct SourceWatch {
    private struct Stamp: Equatable {
        let identity: [UInt]
        let size: Int
        let changed: Timestamp
    }

    static let interval = Duration.milliseconds(200)
    private static let quietTime = Duration.milliseconds(600)

    private var sources: SourceSnapshot
    private var stamps: [Stamp?]
    /// Set at first too, for a change between the reading and the stamps.
    private var lastChange: ContinuousClock.Instant? = .now

    init(_ sources: SourceSnapshot) {
        self.sources = sources
        stamps = sources.paths.map(Self.stamp)
    }

    /// True once the files differ from what was last read, and have been still for a moment.
    mutating func hasSettledChange() -> Bool {
        let current = sources.paths.map(Self.stamp)
        if current != stamps { (stamps, lastChange) = (current, .now) }
        guard let since = lastChange, ContinuousClock.now - since >= Self.quietTime else { return false }
        lastChange = nil
        return sources.reread() != sources
    }

    /// Whether a reading met a file, such as a new one, that may still be being written. If so, the
    /// change is reported again a moment later.
    mutating func postpones(_ reading: SourceSnapshot) -> Bool {
        let recent = (Timestamp.now - Self.quietTime)...(Timestamp.now + .milliseconds(50))
        guard reading.paths.compactMap(Self.stamp).contains(where: { recent.contains($0.changed) }) else {
            return false
        }
        lastChange = .now
        return true
    }

    private static func stamp(of path: FilePath) -> Stamp? {
        var status = stat()
        guard stat(path.text, &status) == 0 else { return nil }
        let changed = Timestamp(seconds: status.st_ctim.tv_sec) + .nanoseconds(status.st_ctim.tv_nsec)
        return Stamp(identity: [status.st_dev, status.st_ino], size: status.st_size, changed: changed)
    }
}
