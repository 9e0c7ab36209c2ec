import Glibc
import Policy
import Support

/// The supervisor's end of the outlets. It looks at nothing in a message but its length.
package final class LogPipeServer: Sendable {
    private let settings: Guarded<MonitoringSettings>

    package init(_ settings: MonitoringSettings) { self.settings = Guarded(settings) }

    package func apply(_ new: MonitoringSettings) { settings.withLock { $0 = new } }

    /// Takes over a link, and serves it from a thread until the proxy hangs up.
    package func serve(_ kind: LogPipeClient.Kind, on link: Descriptor) throws(Problem) {
        try startBackgroundThread(named: "outlet") { [self] in
            defer { close(link.number) }
            while let message = Self.message(from: link) {
                var code: Int32 = 0
                do throws(SystemError) { try put(message, in: kind) } catch { code = error.code }
                try? link.write([UInt8(clamping: code)])
            }
        }
    }

    private static func message(from link: Descriptor) -> [UInt8]? {
        guard let head = try? link.read(upTo: 4), head.count == 4 else { return nil }
        let length = head.reduce(0) { $0 << 8 | Int($1) }
        guard length <= LogPipeClient.messageLimit, let message = try? link.read(upTo: length) else {
            return nil
        }
        return message.count == length ? message : nil
    }

    private func put(_ message: [UInt8], in kind: LogPipeClient.Kind) throws(SystemError) {
        let current = settings.withLock { $0 }
        switch (kind, current.file, current.accessLog, current.syslog) {
        case (.file, let path?, _, _): try path.append(message, durably: true)
        case (.accessLog, _, let path?, _): try path.append(message, durably: false)
        case (.syslog, _, _, .socket(let path)?): try path.send(datagram: message)
        default: throw SystemError(ENOENT)
        }
    }
}

extension FilePath {
    /// Opens the file anew each time, which is all that log rotation needs.
    fileprivate func append(_ lines: [UInt8], durably: Bool) throws(SystemError) {
        // Under systemd it is a socket, which cannot be opened by name.
        if self == "/dev/stdout" { return try Descriptor.standardOutput.write(lines) }
        let file = open(text, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY, 0o640)
        guard file >= 0 else { throw .last }
        defer { close(file) }
        let size = lseek(file, 0, SEEK_END)
        do throws(SystemError) {
            try Descriptor(file).write(lines)
            guard !durably || fdatasync(file) == 0 || errno == EINVAL else { throw .last }
        } catch {
            // Half a line would spoil the next one too.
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
