import EventLoop
import HTTP
import Support
import TLS

/// Moves a session's frames into its channel once in each turn of the loop, as fast as the peer reads them.
package final class HTTP2Pump: Settling {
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
        guard !exchange(&isScheduled, with: true) else { return }
        channel.loop.afterTurn(self)
    }

    package func settle() {
        isScheduled = false
        let budget = channel.isWritable ? Self.batch : 0
        let hasMore = session.send(budget: budget) { channel.output.append($0) }
        if !channel.output.isEmpty { channel.flushSoon() }
        if hasMore, budget > 0 { schedule() }
        if session.isFinished { onFinished.take()?() }
    }
}
