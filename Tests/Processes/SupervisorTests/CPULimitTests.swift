import Support
import TestSupport
import Testing

@testable import Supervisor

struct CPULimitTests {
    private static let version1 = "- cgroup cgroup rw,cpu,cpuacct"
    private static let version2 = "shared:9 - cgroup2 cgroup2 rw,nsdelegate"

    /// The limit of a process that is in `groups`, where `root` of a hierarchy is mounted and holds `files`.
    private func cores(groups: String, root: String = "/", as kind: String, files: [String: String]) throws
        -> Int?
    {
        let scratch = try Scratch()
        try scratch.write("proc/cgroup", groups + "\n")
        try scratch.write(
            "proc/mountinfo",
            "21 1 0:5 / /proc rw - proc proc rw\n36 21 0:32 \(root) \(scratch["groups"]) ro \(kind)\n")
        for (name, text) in files { try scratch.write("groups/" + name, text + "\n") }
        return CPULimit.cores(of: scratch["proc"])
    }

    @Test(
        arguments: [
            ("max 100000", nil), ("1000 100000", 1), ("100000 100000", 1), ("150000 100000", 2),
            ("200000 50000", 4), ("100000 0", nil), ("", nil),
        ] as [(String, Int?)])
    func aLimitIsRoundedUpToWholeCores(limit: String, expected: Int?) throws {
        #expect(try cores(groups: "0::/", as: Self.version2, files: ["cpu.max": limit]) == expected)
    }

    @Test func theLowestLimitAboveTheProcessCounts() throws {
        let files = [
            "pod/cpu.max": "300000 100000", "pod/gateway/cpu.max": "800000 100000",
            "other/cpu.max": "100000 100000",
        ]
        #expect(try cores(groups: "0::/pod/gateway", as: Self.version2, files: files) == 3)
    }

    @Test(arguments: [("250000", 3), ("-1", nil)] as [(String, Int?)])
    func version1IsReadWhereTheContainersOwnGroupIsMounted(quota: String, expected: Int?) throws {
        let found = try cores(
            groups: "5:cpuset:/\n4:cpu,cpuacct:/machine\\x2da/1f\n0::/", root: "/machine\\134x2da/1f",
            as: Self.version1, files: ["cpu.cfs_quota_us": quota, "cpu.cfs_period_us": "100000"])
        #expect(found == expected)
    }

    @Test func anotherGroupsMountDoesNotCount() throws {
        let files = ["cpu.max": "100000 100000"]
        #expect(try cores(groups: "0::/ours", root: "/theirs", as: Self.version2, files: files) == nil)
    }
}
