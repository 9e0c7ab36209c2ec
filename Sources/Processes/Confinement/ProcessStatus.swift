import Support

/// What /proc says of a process.
struct ProcessStatus {
    private let lines: [Substring]

    init(_ bytes: [UInt8]) { lines = String(decoding: bytes, as: UTF8.self).split(separator: "\n") }

    /// `process` is an id, or `self`.
    init?(of process: String) {
        guard let bytes = try? FilePath("/proc/\(process)/status").read(limit: 1 << 20) else { return nil }
        self.init(bytes)
    }

    var threads: Int? { number("Threads") }
    var tracer: Int? { number("TracerPid").flatMap { $0 == 0 ? nil : $0 } }
    var hasSeccompFilter: Bool { number("Seccomp") == 2 }
    var hasNoNewPrivileges: Bool { number("NoNewPrivs") == 1 }

    /// The boot, and the tick in it at which the process started. Nil once it has ended.
    static func birth(of process: String) -> String? {
        guard let stat = try? FilePath("/proc/\(process)/stat").read(limit: 1 << 12),
            let nameEnd = stat.lastIndex(of: UInt8(ascii: ")"))
        else { return nil }
        let fields = String(decoding: stat[nameEnd...], as: UTF8.self).split(separator: " ")
        guard fields.count > 20, fields[1] != "Z" else { return nil }
        let boot = (try? FilePath("/proc/sys/kernel/random/boot_id").read(limit: 64)) ?? []
        return "\(String(decoding: boot, as: UTF8.self).trimmed) \(fields[20])"
    }

    private func number(_ name: String) -> Int? {
        lines.first { $0.hasPrefix(name + ":") }.flatMap { Int($0.dropFirst(name.count + 1).trimmed) }
    }
}
