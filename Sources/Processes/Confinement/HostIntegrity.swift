import Glibc
import Support

/// Looks for signs that this process is watched or tampered with, or that its files are exposed. It finds
/// mistakes and casual snooping; whoever has root can hide from it.
///
/// Make it before `confine`: it opens then what it needs to keep answering afterwards.
package final class HostIntegrity: Sendable {
    private let secrets: [FilePath]
    private let settings: [FilePath]
    private let status: Descriptor
    private let atStart: [HostFinding]

    /// `secrets` are files and folders for their owner's eyes only. `settings` are those that only their
    /// owner should change, and that should hold no secret.
    package init(secrets: [FilePath], settings: [FilePath]) {
        self.secrets = secrets
        self.settings = settings
        status = Descriptor(open("/proc/self/status", O_RDONLY | O_CLOEXEC))
        atStart =
            RiskyVariable.thatAreSet.map { $0.finding(in: "this process") } + Self.systemPreloads()
            + settings.flatMap(WrittenSecrets.findings(in:))
    }

    deinit { close(status.number) }

    package func findings() -> [HostFinding] {
        tracer() + atStart + coreDumps() + secrets.compactMap { Self.exposure(of: $0, isSecret: true) }
            + settings.compactMap { Self.exposure(of: $0, isSecret: false) }
    }

    /// For `keychain.refuse_unsafe_host`: call it before each unlock.
    package func requireSafe() throws(Problem) {
        guard let cause = findings().first(where: { $0.severity == .unsafe })?.problem else { return }
        throw Problem(
            "the keychain stays locked on an unsafe host (keychain.refuse_unsafe_host): \(cause)",
            hint: "\(cause.hint ?? "mend that"); `pingate doctor` lists every finding")
    }

    private func tracer() -> [HostFinding] {
        var bytes = [UInt8](repeating: 0, count: 1 << 12)
        let count = pread(status.number, &bytes, bytes.count, 0)
        guard count > 0 else {
            return [
                HostFinding(
                    .tracer, .unsafe, "a tracer cannot be ruled out without /proc", hint: "mount /proc")
            ]
        }
        return ProcessStatus(Array(bytes[..<count])).tracerFindings(in: "this process")
    }

    private func coreDumps() -> [HostFinding] {
        var limit = rlimit()
        getrlimit(__rlimit_resource_t(RLIMIT_CORE.rawValue), &limit)
        guard limit.rlim_cur > 0 else { return [] }
        return [
            HostFinding(
                .coreDumps, .warning,
                "core dumps are on here; the gateway turns its own off, but other programs that read keys may not",
                hint: "run `ulimit -c 0`, or set LimitCORE=0 in the unit")
        ]
    }

    private static func systemPreloads() -> [HostFinding] {
        let file: FilePath = "/etc/ld.so.preload"
        let lines = String(savedText: (try? file.read(limit: 1 << 16)) ?? []).split(separator: "\n")
        return lines.map { $0.prefix { $0 != "#" }.trimmed }.filter { !$0.isEmpty }.map {
            HostFinding(
                .injectedLibraries, .unsafe, "every program here loads \($0.quoted)",
                at: SourceLine(file: file),
                hint: "remove it, or run the gateway where it is not loaded")
        }
    }

    private static func exposure(of path: FilePath, isSecret: Bool) -> HostFinding? {
        var file = stat()
        guard stat(path.text, &file) == 0, [S_IFREG, S_IFDIR].contains(file.st_mode & S_IFMT) else {
            return nil
        }
        // A group that may read a secret, or edit settings, can be deliberate: systemd's credentials show so.
        let (unsafeBits, doubtfulBits): (mode_t, mode_t) = isSecret ? (0o026, 0o040) : (0o002, 0)
        guard file.st_mode & (unsafeBits | doubtfulBits) != 0 else { return nil }
        let who = file.st_mode & unsafeBits & 0o007 != 0 ? "every user" : "its group"
        let verb = file.st_mode & unsafeBits & 0o022 != 0 ? "change" : "read"
        return HostFinding(
            .permissions, file.st_mode & unsafeBits != 0 ? .unsafe : .warning,
            "\(who) can \(verb) \(path) (mode \(String(file.st_mode & 0o777, radix: 8)))",
            hint: "run `chmod \(isSecret ? "go-rwx" : "o-w") \(path)`")
    }
}

extension ProcessStatus {
    func tracerFindings(in process: String) -> [HostFinding] {
        guard let tracer else { return [] }
        return [
            HostFinding(
                .tracer, .unsafe, "a debugger or tracer, process \(tracer), is attached to \(process)",
                hint: "detach it; if it is not yours, replace the keys")
        ]
    }
}
