import Support

/// The CPU time that a container's or a unit's control groups allow, in version 1 or 2.
///
/// A limit leaves every core usable. With a worker for each, the allowance is spent early in each period, and the
/// kernel then stops them all until the next.
enum CPULimit {
    /// The lowest limit on a process's group and the groups above it, rounded up to whole cores. Nil if there
    /// is none. `process` is its folder in /proc.
    static func cores(of process: FilePath = "/proc/self") -> Int? {
        let groups = lines(of: process.resolving("cgroup")).compactMap(Membership.init)
        let mounts = lines(of: process.resolving("mountinfo")).compactMap(Mount.init)
        let folders = groups.flatMap { group in mounts.flatMap { $0.folders(downTo: group) } }
        return folders.compactMap(cores(limitedIn:)).min()
    }

    /// Version 2 has the quota and the period in one file. No limit is written `max` there, and -1 in version 1.
    private static func cores(limitedIn folder: FilePath) -> Int? {
        let words = ["cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"]
            .flatMap { lines(of: folder.resolving($0)) }
            .flatMap { $0.split(separator: " ") }
        guard words.count == 2, let quota = Int(words[0]), let period = Int(words[1]), quota > 0, period > 0
        else { return nil }
        return (quota - 1) / period + 1
    }

    private static func lines(of file: FilePath) -> [Substring] {
        String(decoding: (try? file.read(limit: 16 << 20)) ?? [], as: UTF8.self).split(separator: "\n")
    }
}

private enum Hierarchy {
    case version1CPU, version2
}

/// A line of /proc/self/cgroup, such as `4:cpu,cpuacct:/docker/1f2e` or `0::/system.slice/pingate.service`.
private struct Membership {
    let hierarchy: Hierarchy
    let path: [Substring]

    /// Nil for a hierarchy that cannot limit the CPU.
    init?(_ line: Substring) {
        let fields = line.split(separator: ":", maxSplits: 2, omittingEmptySubsequences: false)
        guard fields.count == 3, fields[1].isEmpty || fields[1].split(separator: ",").contains("cpu") else {
            return nil
        }
        hierarchy = fields[1].isEmpty ? .version2 : .version1CPU
        path = fields[2].split(separator: "/")
    }
}

/// A line of /proc/self/mountinfo, as proc(5) describes it.
private struct Mount {
    private let hierarchy: Hierarchy
    /// The group that is at the top of the mount. In a container it is often the container's own.
    private let root: [Substring]
    private let point: FilePath

    /// Nil for anything but a hierarchy that can limit the CPU.
    init?(_ line: Substring) {
        let fields = line.split(separator: " ", omittingEmptySubsequences: false)
        guard fields.count >= 10, let options = fields.last else { return nil }
        switch fields[fields.count - 3] {
        case "cgroup2": hierarchy = .version2
        case "cgroup" where options.split(separator: ",").contains("cpu"): hierarchy = .version1CPU
        default: return nil
        }
        root = Self.unescaped(fields[3]).split(separator: "/")
        point = FilePath(Self.unescaped(fields[4]))
    }

    /// The folders of the group and of each visible group above it.
    func folders(downTo group: Membership) -> [FilePath] {
        guard group.hierarchy == hierarchy, group.path.starts(with: root) else { return [] }
        var folder = point
        var folders = [folder]
        for name in group.path.dropFirst(root.count) {
            folder = folder.resolving(String(name))
            folders.append(folder)
        }
        return folders
    }

    /// The kernel writes spaces and backslashes in octal, and systemd's names for groups have backslashes.
    private static func unescaped(_ field: Substring) -> String {
        String(field).replacing("\\040", with: " ").replacing("\\134", with: "\\")
    }
}
