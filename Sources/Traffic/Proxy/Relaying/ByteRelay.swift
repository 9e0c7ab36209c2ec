import EventLoop
import Support
import TLS

/// Joins two channels. Each direction ends by itself, in the way that it ended, after all of it has arrived.
package final class ByteRelay {
    /// The delegate of one of the two channels.
    private final class Side: ChannelDelegate {
        let channel: Channel
        /// The relay, which is kept alive by its sides. Nil once it has ended.
        var relay: ByteRelay?
        /// The channel that this one's bytes go to. Nil once the relay has ended.
        var other: Channel?
        /// Nil if all that is still to come passes unchanged.
        var opening: (any OpeningFilter)?
        var end: ChannelEnd?
        var hasOutputFailed = false
        var bytesReceived = 0

        init(_ channel: Channel) { self.channel = channel }

        /// Whether its peer has said that it has finished sending.
        var hasEndedWell: Bool {
            switch end {
            case .finished, .truncated: true
            case .broken, .tls, .timedOut, nil: false
            }
        }

        /// Whether it will neither send nor receive any more.
        func isDone(given opposite: Side) -> Bool { end != nil && (hasOutputFailed || opposite.end != nil) }

        func received(_ bytes: Bytes) -> Int {
            var used = filterOpening(bytes)
            if opening == nil {
                other?.write(bytes.after(used))
                used = bytes.count
            }
            bytesReceived += used
            return used
        }

        /// Returns how many of the bytes the filter has dealt with.
        private func filterOpening(_ bytes: Bytes) -> Int {
            var used = 0
            while let step = opening?.step(for: bytes.after(used)) {
                switch step {
                case .wait:
                    return used
                case .answer(let answer, let length):
                    channel.write(answer)
                    used += length
                case .forward(let message, let length):
                    other?.write(message)
                    used += length
                case .finish:
                    opening = nil
                }
            }
            return used
        }

        func inputEnded(_ end: ChannelEnd) {
            self.end = end
            switch end {
            case .finished: other?.finishSending(isComplete: true)
            case .truncated: other?.finishSending(isComplete: false)
            case .broken, .tls, .timedOut: hasOutputFailed = true
            }
            relay?.endIfDone()
        }

        func outputFailed() {
            hasOutputFailed = true
            relay?.endIfDone()
        }

        func writabilityChanged(_ isWritable: Bool) {
            if isWritable { other?.resume() } else { other?.pause() }
        }

        func deadlinePassed() { relay?.checkIdleness() }
        func peerHasFinished() { relay?.noteFinished(self) }
        func certificateRequested() { relay?.onCertificateRequest?() }
    }

    /// Called once, with how many bytes came from each channel and how the second's input ended.
    package var onEnd: ((_ up: Int, _ down: Int, ChannelEnd?) -> Void)?
    var onCertificateRequest: (() -> Void)?
    /// While this holds, the idle timeout does not cut the relay.
    var mayIdle: (() -> Bool)?
    /// Called with the idle timeout, just before the relay is cut for having reached it.
    var onIdle: ((Duration) -> Void)?
    /// Called on each tick after the first channel's peer has finished sending, with when bytes last moved.
    var onFirstFinished: ((_ lastProgress: Moment) -> Void)?

    private let first: Side
    private let second: Side
    private let idleTimeout: Duration

    /// It starts at once, and the channels keep it alive until it ends.
    @discardableResult
    package init(_ one: Channel, _ other: Channel, idleTimeout: Duration) {
        first = Side(one)
        second = Side(other)
        self.idleTimeout = idleTimeout
        start(first, toward: other)
        start(second, toward: one)
    }

    /// Has the first messages from each channel filtered. Call it in the same turn as `init`.
    package func filterOpenings(
        first firstFilter: any OpeningFilter, second secondFilter: (any OpeningFilter)?
    ) {
        first.opening = firstFilter
        second.opening = secondFilter
    }

    /// Resets both connections.
    func cut() { end { $0.reset() } }

    private var lastProgress: Moment { max(first.channel.lastProgress, second.channel.lastProgress) }

    private func start(_ side: Side, toward other: Channel) {
        side.relay = self
        side.other = other
        side.channel.delegate = side
        side.channel.deadline = other.loop.now + idleTimeout
        side.channel.resetUnlessFinished()
        side.channel.resume()
    }

    private func noteFinished(_ side: Side) { if side === first { onFirstFinished?(lastProgress) } }

    private func checkIdleness() {
        let now = first.channel.loop.now
        let deadline = (mayIdle?() == true ? now : lastProgress) + idleTimeout
        guard now < deadline else {
            onIdle?(idleTimeout)
            return cut()
        }
        first.channel.deadline = deadline
        second.channel.deadline = deadline
    }

    private func endIfDone() {
        guard first.isDone(given: second) || second.isDone(given: first) else { return }
        if first.hasEndedWell, second.hasEndedWell {
            // Any close_notify has been passed on already, with the end of its own direction.
            end { $0.finish(timeout: idleTimeout, isComplete: false) }
        } else {
            end { $0.finishBroken(timeout: idleTimeout) }
        }
    }

    private func end(closing close: (Channel) -> Void) {
        guard first.relay != nil else { return }
        for side in [first, second] {
            side.relay = nil
            side.other = nil
        }
        onEnd?(first.bytesReceived, second.bytesReceived, second.end)
        onEnd = nil
        onCertificateRequest = nil
        mayIdle = nil
        onIdle = nil
        onFirstFinished = nil
        close(first.channel)
        close(second.channel)
    }
}
