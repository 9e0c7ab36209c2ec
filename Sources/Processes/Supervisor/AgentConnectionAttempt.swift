import Dispatch
import Glibc
import KeyAgent
import Support

/// An attempt to connect the proxy to a standalone key agent. The attempt has a thread of its own,
/// since that agent may hang.
final class AgentConnectionAttempt: Sendable {
    enum Outcome {
        case pending, failed
        case connected(Descriptor)
    }

    private let outcome = Guarded(Outcome.pending)
    private let finished = DispatchSemaphore(value: 0)

    init(to socket: FilePath) throws(Problem) {
        try startBackgroundThread(named: "agent-connect") {
            let connection = try? AgentClient.dialForProxy(socket)
            self.outcome.withLock { $0 = connection.map(Outcome.connected) ?? .failed }
            self.finished.signal()
        }
    }

    /// The caller owns the connection that this returns, so call this again only after `pending`.
    func wait(upTo timeout: Duration) -> Outcome {
        _ = finished.wait(timeout: .now() + .milliseconds(Int(timeout.wholeMilliseconds)))
        return outcome.withLock { $0 }
    }
}
