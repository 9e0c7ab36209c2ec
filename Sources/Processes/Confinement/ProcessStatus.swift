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

    /// The boot's id and the clock tick at which the process started. Nil once the process has ended.
    static func birth(of process: String) -> String? {
        guard let stat = try? FilePath("/proc/\(process)/stat").read(limit: 1 << 12),
            let nameEnd = stat.lastIndex(of: UInt8(ascii: ")"))
        else { return nil }
        let fields = String(decoding: stat[nameEnd...], as: UTF8.self).split(separator: " ")
        // Counted from the parenthesis that ends the process's name, which may itself hold spaces.
        let stateField = 1
        let startTimeField = 20
        guard fields.count > startTimeField, fields[stateField] != "Z" else { return nil }
        let boot = (try? FilePath("/proc/sys/kernel/random/boot_id").read(limit: 64)) ?? []
        return "\(String(decoding: boot, as: UTF8.self).trimmed) \(fields[startTimeField])"
    }

    private func number(_ name: String) -> Int? {
        lines.first { $0.hasPrefix(name + ":") }.flatMap { Int($0.dropFirst(name.count + 1).trimmed) }
    }
}
