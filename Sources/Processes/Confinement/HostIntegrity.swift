import CLinux
import Glibc
import Support

/// Looks for signs that this process is watched or tampered with, or that its files are exposed. It finds
/// mistakes and casual snooping; whoever has root can hide from it.
///
/// Create an instance before calling `confine`, because the initializer opens files that the sandbox hides.
package final class HostIntegrity: Sendable {
    private let secrets: [FilePath]
    private let settings: [FilePath]
    private let status: Descriptor
    private let atStart: [HostFinding]

    /// `secrets` are files and folders that only their owner should read. `settings` are those that only
    /// their owner should change, and that should hold no secret.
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

    /// Throws if any finding is unsafe. With `keychain.refuse_unsafe_host`, call this before each unlock.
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
        let bytes = (try? file.read(limit: 1 << 16)) ?? []
        let lines = String(decoding: bytes, as: UTF8.self).split(whereSeparator: \.isNewline)
        let withoutComments = lines.map { line in line.prefix { $0 != "#" }.trimmed }
        return withoutComments.filter { !$0.isEmpty }.map {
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
        // A group's right to read a secret is only a warning, since systemd's credentials have that mode.
        // A group's right to edit settings is often deliberate, and is not reported.
        var unsafeBits = file.st_mode & (isSecret ? S_IWGRP | S_IROTH | S_IWOTH : S_IWOTH)
        // A kubelet gives a ConfigMap's folder the mode 2777, and then mounts it read-only.
        if isReadOnlyVolume(path) { unsafeBits &= ~(S_IWGRP | S_IWOTH) }
        let isGroupReadableSecret = isSecret && file.st_mode & S_IRGRP != 0
        guard unsafeBits != 0 || isGroupReadableSecret else { return nil }
        let who = unsafeBits & (S_IROTH | S_IWOTH) != 0 ? "every user" : "its group"
        let verb = unsafeBits & (S_IWGRP | S_IWOTH) != 0 ? "change" : "read"
        let mode = String(file.st_mode & 0o777, radix: 8)
        let correction = isSecret ? "go-rwx" : "o-w"
        return HostFinding(
            .permissions, unsafeBits != 0 ? .unsafe : .warning, "\(who) can \(verb) \(path) (mode \(mode))",
            hint: "run `chmod \(correction) \(path)`")
    }

    /// Only the top folder of a mount counts. A unit sees all of /etc as read-only, and others can still write there.
    private static func isReadOnlyVolume(_ path: FilePath) -> Bool {
        var volume = statvfs()
        guard path.isFolder, linux_is_mount_root(path.text) == 1, statvfs(path.text, &volume) == 0 else {
            return false
        }
        return volume.f_flag & UInt(ST_RDONLY) != 0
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
