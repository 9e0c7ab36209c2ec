import Glibc
import Policy
import Support

/// The supervisor's end of the log pipes. It writes each message from a `LogPipeClient` to the configured
/// path, and parses nothing but the message's length.
package final class LogPipeServer: Sendable {
    private let settings: Guarded<MonitoringSettings>

    package init(_ settings: MonitoringSettings) { self.settings = Guarded(settings) }

    package func apply(_ new: MonitoringSettings) { settings.withLock { $0 = new } }

    /// Takes over a link, and serves it from a thread until the proxy hangs up.
    package func serve(_ kind: LogPipeClient.Kind, on link: Descriptor) throws(Problem) {
        try startBackgroundThread(named: "log-pipe") { [self] in
            defer { close(link.number) }
            while let message = Self.message(from: link) {
                var code: Int32 = 0
                do throws(SystemError) { try write(message, to: kind) } catch { code = error.code }
                try? link.write([UInt8(clamping: code)])
            }
        }
    }

    /// Nil once the proxy has hung up, or has sent a message that is too long.
    private static func message(from link: Descriptor) -> [UInt8]? {
        guard let head = try? link.read(upTo: 4), head.count == 4 else { return nil }
        let length = head.reduce(0) { $0 << 8 | Int($1) }
        guard length <= LogPipeClient.messageLimit, let message = try? link.read(upTo: length) else {
            return nil
        }
        return message.count == length ? message : nil
    }

    /// Throws `ENOENT` if a reload has taken that log out of the configuration.
    private func write(_ message: [UInt8], to kind: LogPipeClient.Kind) throws(SystemError) {
        let current = settings.withLock { $0 }
        switch kind {
        case .file:
            guard let path = current.file else { throw SystemError(ENOENT) }
            try path.append(message, durably: true)
        case .accessLog:
            guard let path = current.accessLog else { throw SystemError(ENOENT) }
            try path.append(message, durably: false)
        case .syslog:
            guard case .socket(let path)? = current.syslog else { throw SystemError(ENOENT) }
            try path.send(datagram: message)
        }
    }
}

extension FilePath {
    /// Opens the file anew each time, which is all that log rotation needs.
    fileprivate func append(_ lines: [UInt8], durably: Bool) throws(SystemError) {
        // Under systemd, standard output is a socket, which cannot be opened by name.
        if self == "/dev/stdout" { return try Descriptor.standardOutput.write(lines) }
        let file = open(text, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY, 0o640)
        guard file >= 0 else { throw .last }
        defer { close(file) }
        let size = lseek(file, 0, SEEK_END)
        do throws(SystemError) {
            try Descriptor(file).write(lines)
            // EINVAL means that the file is a pipe or a terminal, which cannot be synced.
            if durably, fdatasync(file) != 0, errno != EINVAL { throw .last }
        } catch {
            // A partial line is removed, because it would run into the next line and spoil that too.
            if lseek(file, 0, SEEK_END) > size { ftruncate(file, size) }
            throw error
        }
    }

    fileprivate func send(datagram: [UInt8]) throws(SystemError) {
        try UnixSocketAddress(path: text).rawBytes.withConnection(SOCK_DGRAM) {
            socket throws(SystemError) in
            try socket.write(datagram)
        }
    }
}
