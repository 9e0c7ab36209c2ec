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
        var total = 0

        init(_ channel: Channel) { self.channel = channel }

        /// Whether its peer has said that it has finished sending.
        var hasEndedWell: Bool {
            switch end {
            case .finished, .truncated: true
            case .broken, .tls, .timedOut, nil: false
            }
        }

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
            case .broken, .tls, .timedOut: hasOutputFailed = true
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
        func peerHasFinished() { joint?.relay.noteFinished(self) }
        func certificateRequested() { joint?.relay.onCertificateRequest?() }
    }

    /// Called once, with how many bytes came from each channel and how the second's input ended.
    var onEnd: ((_ up: Int, _ down: Int, ChannelEnd?) -> Void)?
    var onCertificateRequest: (() -> Void)?
    /// Called on each tick after the first channel's peer has finished sending, with when bytes last moved.
    var onFirstFinished: ((_ lastProgress: Moment) -> Void)?

    private let (first, second): (Side, Side)
    private let idleTimeout: Duration

    /// It lives until both channels have ended.
    @discardableResult
    init(_ one: Channel, _ other: Channel, idleTimeout: Duration) {
        (first, second, self.idleTimeout) = (Side(one), Side(other), idleTimeout)
        for (side, peer) in [(first, second), (second, first)] {
            (side.joint, side.channel.delegate) = ((self, peer), side)
            side.channel.deadline = one.loop.now + idleTimeout
            side.channel.resetUnlessFinished()
            side.channel.resume()
        }
    }

    /// Resets both connections.
    func cut() { end { $0.channel.reset() } }

    private var lastProgress: Moment { max(first.channel.lastProgress, second.channel.lastProgress) }

    private func noteFinished(_ side: Side) { if side === first { onFirstFinished?(lastProgress) } }

    private func checkIdleness() {
        let deadline = lastProgress + idleTimeout
        guard first.channel.loop.now < deadline else { return cut() }
        (first.channel.deadline, second.channel.deadline) = (deadline, deadline)
    }

    /// Done when one side will neither send nor receive any more.
    private func endIfDone() {
        let isGone = { (side: Side, peer: Side) in
            side.end != nil && (side.hasOutputFailed || peer.end != nil)
        }
        guard isGone(first, second) || isGone(second, first) else { return }
        guard first.hasEndedWell, second.hasEndedWell else {
            return end { $0.channel.finishBroken(timeout: idleTimeout) }
        }
        end { $0.channel.finish(timeout: idleTimeout, isComplete: false) }
    }

    private func end(closing close: (Side) -> Void) {
        guard first.joint != nil else { return }
        (first.joint, second.joint, onCertificateRequest, onFirstFinished) = (nil, nil, nil, nil)
        onEnd.take()?(first.total, second.total, second.end)
        close(first)
        close(second)
    }
}
