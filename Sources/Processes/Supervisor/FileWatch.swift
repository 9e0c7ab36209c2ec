import Glibc
import Support

/// Notices when files have changed and then stopped changing. It polls `stat`, which follows symbolic links
/// as a reader does, so a rename or a swapped link is a change like any other.
struct FileWatch {
    private struct Stamp: Equatable {
        let device: UInt
        let inode: UInt
        let size: Int
        let changed: Timestamp
    }

    /// How long the files must stay the same before a change counts as complete.
    static let quietTime = Duration.milliseconds(600)

    private let paths: [FilePath]
    /// A stamp for each path, or nil for a file that does not exist.
    private var stamps: [Stamp?]
    /// When the latest change was noticed. Nil once that change has been reported.
    private var lastChange: ContinuousClock.Instant?

    init(_ paths: [FilePath]) {
        self.paths = paths
        stamps = paths.map(Self.stamp)
    }

    /// Returns true once for each change, when the files have stayed the same for `quietTime`.
    mutating func hasSettledChange(at now: ContinuousClock.Instant) -> Bool {
        let current = paths.map(Self.stamp)
        if current != stamps {
            stamps = current
            noteChange(at: now)
        }
        guard let since = lastChange, now - since >= Self.quietTime else { return false }
        lastChange = nil
        return true
    }

    mutating func noteChange(at now: ContinuousClock.Instant) { lastChange = now }

    /// Whether the file changed within `quietTime`. A time far in the future does not count, so that a file
    /// server with a wrong clock cannot hold up a reload.
    static func mayStillBeWritten(_ path: FilePath, at time: Timestamp) -> Bool {
        let recent = (time - quietTime)...(time + .milliseconds(50))
        return stamp(of: path).map { recent.contains($0.changed) } ?? false
    }

    private static func stamp(of path: FilePath) -> Stamp? {
        var status = stat()
        guard stat(path.text, &status) == 0 else { return nil }
        let changed = Timestamp(seconds: status.st_ctim.tv_sec) + .nanoseconds(status.st_ctim.tv_nsec)
        return Stamp(device: status.st_dev, inode: status.st_ino, size: status.st_size, changed: changed)
    }
}
