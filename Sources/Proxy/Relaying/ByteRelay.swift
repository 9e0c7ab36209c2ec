import EventLoop
import Support
import TLS

/// Joins two channels. Each direction ends by itself, in the way that it ended, after all of it has arrived.
final class ByteRelay {
    private final class Side: ChannelDelegate {
        let channel: Channel
        /// Nil once the relay has ended.
        var joint: (relay: ByteRelay, peer: Side)?
        var end: ChannelEnd?
        var hasOutputFailed = false
        var isBroken = false
        var total = 0

        init(_ channel: Channel) { self.channel = channel }

        func received(_ bytes: Bytes) -> Int {
            total += bytes.count
            joint?.peer.channel.write(bytes)
            return bytes.count
        }

        func inputEnded(_ end: ChannelEnd) {
            self.end = end
            switch end {
            case .finished: joint?.peer.channel.finishSending(isComplete: true)
            case .truncated: joint?.peer.channel.finishSending(isComplete: false)
            case .broken, .tls, .timedOut: (hasOutputFailed, isBroken) = (true, true)
            }
            joint?.relay.endIfDone()
        }

        func outputFailed() {
            hasOutputFailed = true
            joint?.relay.endIfDone()
        }

        func writabilityChanged(_ isWritable: Bool) {
            if isWritable { joint?.peer.channel.resume() } else { joint?.peer.channel.pause() }
        }

        func deadlinePassed() { joint?.relay.checkIdleness() }
        func certificateRequested() { joint?.relay.onCertificateRequest?() }
    }

    /// Called once, with how many bytes came from each channel and how the second's input ended.
    var onEnd: ((_ up: Int, _ down: Int, ChannelEnd?) -> Void)?
    var onCertificateRequest: (() -> Void)?

    private let (first, second): (Side, Side)
    private let idleTimeout: Duration

    init(_ one: Channel, _ other: Channel, idleTimeout: Duration) {
        (first, second, self.idleTimeout) = (Side(one), Side(other), idleTimeout)
        for (side, peer) in [(first, second), (second, first)] {
            (side.joint, side.channel.delegate) = ((self, peer), side)
            side.channel.deadline = one.loop.now + idleTimeout
            side.channel.resume()
        }
    }

    /// Resets both connections.
    func cut() { end { $0.channel.reset() } }

    private func checkIdleness() {
        let deadline = max(first.channel.lastProgress, second.channel.lastProgress) + idleTimeout
        guard first.channel.loop.now < deadline else { return cut() }
        (first.channel.deadline, second.channel.deadline) = (deadline, deadline)
    }

    /// Done when one side will neither send nor receive any more.
    private func endIfDone() {
        let isGone = { (side: Side, peer: Side) in
            side.end != nil && (side.hasOutputFailed || peer.end != nil)
        }
        guard isGone(first, second) || isGone(second, first) else { return }
        if first.isBroken || second.isBroken { return end { $0.channel.finishBroken(patience: idleTimeout) } }
        end { $0.channel.finish(patience: idleTimeout, isComplete: false) }
    }

    private func end(closing close: (Side) -> Void) {
        guard first.joint != nil else { return }
        (first.joint, second.joint, onCertificateRequest) = (nil, nil, nil)
        onEnd.take()?(first.total, second.total, second.end)
        close(first)
        close(second)
    }
}
