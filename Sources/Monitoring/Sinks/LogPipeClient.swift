import Glibc
import Support

/// How the confined proxy writes to a file or a local socket. It sends the bytes to the supervisor's
/// `LogPipeServer`, which opens the path, so the proxy can add to a log but never read or shorten it.
/// A message is its length in four big-endian bytes, then its content. The answer is one byte: an `errno`,
/// or 0.
package final class LogPipeClient: Sendable {
    package enum Kind: CaseIterable, Sendable { case file, syslog, accessLog }

    static let messageLimit = 16 << 20

    private let link: Guarded<Descriptor>

    init(_ link: Descriptor) { self.link = Guarded(link) }

    /// Blocks until each message has been written. `path` is only for the error.
    func send(_ messages: [[UInt8]], to path: FilePath) throws(Problem) {
        do {
            try link.withLock { link throws(SystemError) in
                for message in messages {
                    guard message.count <= Self.messageLimit else { throw SystemError(EMSGSIZE) }
                    let length = withUnsafeBytes(of: UInt32(message.count).bigEndian) { [UInt8]($0) }
                    try link.write(length + message)
                    let code = try link.read(upTo: 1).first.map(Int32.init) ?? EPIPE
                    guard code == 0 else { throw SystemError(code) }
                }
            }
        } catch {
            throw Problem(
                "cannot write to \(path): \(error)",
                hint: "check the path, the user's access to it, and free space")
        }
    }
}

/// One pipe for each kind of log, so that a log that stalls holds up no other.
package struct LogPipeClients: Sendable {
    let file: LogPipeClient
    let syslog: LogPipeClient
    let accessLog: LogPipeClient

    /// The links are in the order of `LogPipeClient.Kind`.
    package init(_ links: [Int32]) throws(Problem) {
        guard links.count == LogPipeClient.Kind.allCases.count else {
            throw Problem("the supervisor sent no way to the logs")
        }
        file = LogPipeClient(Descriptor(links[0]))
        syslog = LogPipeClient(Descriptor(links[1]))
        accessLog = LogPipeClient(Descriptor(links[2]))
    }
}
