import Glibc
import Support

/// Notices when files have changed and come to rest. It asks `stat`, which follows symbolic links as a
/// reader does, so a rename or a swapped link is a change like any other.
struct FileWatch {
    private struct Stamp: Equatable {
        let identity: [UInt]
        let size: Int
        let changed: Timestamp
    }

    private static let quietTime = Duration.milliseconds(600)

    private let paths: [FilePath]
    private var stamps: [Stamp?]
    private var lastChange: ContinuousClock.Instant?

    init(_ paths: [FilePath]) {
        self.paths = paths
        stamps = paths.map(Self.stamp)
    }

    /// True once for each change, when the files have been still for a moment.
    mutating func hasSettledChange() -> Bool {
        let current = paths.map(Self.stamp)
        if current != stamps {
            stamps = current
            noteChange()
        }
        guard let since = lastChange, ContinuousClock.now - since >= Self.quietTime else { return false }
        lastChange = nil
        return true
    }

    mutating func noteChange() { lastChange = .now }

    static func mayStillBeWritten(_ path: FilePath) -> Bool {
        let recent = (Timestamp.now - quietTime)...(Timestamp.now + .milliseconds(50))
        return stamp(of: path).map { recent.contains($0.changed) } ?? false
    }

    private static func stamp(of path: FilePath) -> Stamp? {
        var status = stat()
        guard stat(path.text, &status) == 0 else { return nil }
        let changed = Timestamp(seconds: status.st_ctim.tv_sec) + .nanoseconds(status.st_ctim.tv_nsec)
        return Stamp(identity: [status.st_dev, status.st_ino], size: status.st_size, changed: changed)
    }
}
