import EventLoop
import HTTP
import Support
import TLS

/// Moves a session's frames into its channel once in each turn of the loop, as fast as the peer reads them.
package final class HTTP2Pump: DeferredWork {
    private static let batch = 128 << 10

    /// Called once, when the session has no more to send or to hear.
    package var onFinished: (() -> Void)?

    private let session: HTTP2Session
    private let channel: Channel
    private var isScheduled = false

    package init(from session: HTTP2Session, to channel: Channel) {
        self.session = session
        self.channel = channel
    }

    package func schedule() {
        guard !isScheduled else { return }
        isScheduled = true
        channel.loop.afterTurn(self)
    }

    package func runDeferred() {
        isScheduled = false
        let budget = channel.isWritable ? Self.batch : 0
        let hasMore = session.send(budget: budget) { channel.output.append($0) }
        if !channel.output.isEmpty { channel.flushSoon() }
        if hasMore, budget > 0 { schedule() }
        guard session.isFinished, let onFinished else { return }
        self.onFinished = nil
        onFinished()
    }
}
