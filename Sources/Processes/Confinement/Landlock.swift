import CConfinement
import Glibc
import Support

/// The kernel's sandbox for files.
struct Landlock {
    private struct Access: OptionSet {
        let rawValue: UInt64

        static let writeFile = Access(rawValue: 1 << 1)
        static let readFile = Access(rawValue: 1 << 2)
        static let listFolder = Access(rawValue: 1 << 3)
        static let removeFolder = Access(rawValue: 1 << 4)
        static let removeFile = Access(rawValue: 1 << 5)
        static let makeFolder = Access(rawValue: 1 << 7)
        static let makeFile = Access(rawValue: 1 << 8)
        static let makeSocket = Access(rawValue: 1 << 9)
        static let moveBetweenFolders = Access(rawValue: 1 << 13)
        static let truncate = Access(rawValue: 1 << 14)
        static let controlDevice = Access(rawValue: 1 << 15)

        static let read: Access = [.readFile, .listFolder]
        /// All that a rule about something other than a folder may name.
        static let ofFile: Access = [.readFile, .writeFile, .truncate, .controlDevice]
        static let write: Access = [
            .read, .ofFile, .removeFolder, .removeFile, .makeFolder, .makeFile, .makeSocket,
            .moveBetweenFolders,
        ]
    }

    /// O_PATH, which Glibc's module leaves out. It is the same on x86-64 and arm64.
    private static let pathOnly: Int32 = 0o10_000_000
    /// LANDLOCK_SCOPE_SIGNAL, which forbids signals to processes outside the sandbox.
    private static let signalScope: UInt64 = 1 << 1

    let version: Int

    init() throws(Problem) {
        version = Int(shim_landlock_version())
        guard version < 1 else { return }
        throw Problem(
            errno == EOPNOTSUPP
                ? "Landlock is turned off in this kernel" : "this kernel or container has no Landlock")
    }

    /// Every right that this kernel knows of is denied unless a rule grants it.
    private var handled: Access {
        let rightCount: UInt64 =
            switch version {
            case 1: 13
            case 2: 14
            case 3, 4: 15
            default: 16
            }
        return Access(rawValue: (1 << rightCount) - 1)
    }

    /// Restricts the calling thread, and the threads that it later starts.
    func restrict(to profile: ConfinementProfile) throws(Problem) {
        let ruleset = shim_landlock_create(handled.rawValue, version >= 6 ? Self.signalScope : 0)
        try require(ruleset, "landlock_create_ruleset")
        defer { close(ruleset) }
        for path in profile.readable { try allow(.read, beneath: path, in: ruleset) }
        for path in profile.writable { try allow(.write, beneath: path, in: ruleset) }
        try require(shim_landlock_restrict(ruleset), "landlock_restrict_self")
    }

    private func allow(_ access: Access, beneath path: FilePath, in ruleset: Int32) throws(Problem) {
        let descriptor = open(path.text, Self.pathOnly | O_CLOEXEC)
        guard descriptor >= 0 else { return }
        defer { close(descriptor) }
        let granted = access.intersection(handled).intersection(path.isFolder ? .write : .ofFile)
        // EBADFD is for a pipe or the like, which Landlock does not govern.
        guard shim_landlock_allow(ruleset, descriptor, granted.rawValue) == 0 || errno == EBADFD else {
            throw Problem("Landlock refused a rule for \(path): \(SystemError.last)")
        }
    }
}
