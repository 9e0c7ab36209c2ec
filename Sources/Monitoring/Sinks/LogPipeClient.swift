import EventLoop
import Glibc
import Support

/// The confined proxy's way to a file or a local socket. It hands bytes to the supervisor, which alone
/// knows the path, so the proxy can add to a log but never read or shorten it. A message is its length
/// in four bytes and then its content; the answer is one byte, an `errno` or 0.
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
                    try link.write(withUnsafeBytes(of: UInt32(message.count).bigEndian, Array.init) + message)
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

package struct LogPipeClients: Sendable {
    let file: LogPipeClient
    let syslog: LogPipeClient
    let accessLog: LogPipeClient

    /// The links are in the order of `LogPipeClient.Kind`.
    package init(_ links: [Int32]) throws(Problem) {
        guard links.count == LogPipeClient.Kind.allCases.count else {
            throw Problem("the supervisor sent no way to the logs")
        }
        (file, syslog, accessLog) = (
            LogPipeClient(Descriptor(links[0])), LogPipeClient(Descriptor(links[1])),
            LogPipeClient(Descriptor(links[2]))
        )
    }
}

/// Runs a delivery that blocks, off the loop.
func blockingDelivery(_ work: @escaping @Sendable () throws(Problem) -> Void) async throws(DeliveryFailure) {
    do { try await WorkerPool.waiting.run(work) } catch { throw DeliveryFailure(problem: error) }
}
