import Glibc
import Support

/// Decides when a channel reads its socket, and when its delegate hears of input and of the end of input.
struct ReadingState {
    private enum Source {
        case watched
        /// Bytes are waiting that nobody wants yet, so the socket is not watched.
        case unwatched
        case ended(ChannelEnd)
        /// The delegate has been told of the end.
        case reported(ChannelEnd)
    }

    private var source = Source.watched
    /// A pause leaves the socket watched until something arrives, which for most requests is never.
    private(set) var isPaused = false
    /// Whether the channel's buffer may hold bytes that the delegate has not been shown.
    private var hasUnofferedInput = false
    /// The peer has reset the connection, and a read will show only an ordinary end.
    private(set) var wasReset = false

    var watchesSocket: Bool { if case .watched = source { true } else { false } }

    var end: ChannelEnd? {
        switch source {
        case .watched, .unwatched: nil
        case .ended(let end), .reported(let end): end
        }
    }

    mutating func pause() { isPaused = true }

    /// Returns whether something may have been held back, so that the channel has work to do.
    mutating func resume(hasBufferedInput: Bool) -> Bool {
        guard isPaused else { return false }
        isPaused = false
        guard hasBufferedInput || !watchesSocket else { return false }
        offerAgain()
        return true
    }

    /// The socket is readable, and the channel has no use for its bytes yet.
    mutating func stopWatching() { if case .watched = source { source = .unwatched } }

    /// Whatever held input back may have changed.
    mutating func offerAgain() {
        if case .unwatched = source { source = .watched }
        hasUnofferedInput = true
    }

    mutating func noteBufferedInput() { hasUnofferedInput = true }
    mutating func noteReset() { wasReset = true }

    /// Only the first end counts.
    mutating func finish(with end: ChannelEnd) { if self.end == nil { source = .ended(end) } }

    /// A read has returned no bytes.
    mutating func finishAtEndOfFile(expectingCloseNotify: Bool) {
        if wasReset {
            finish(with: .broken(SystemError(ECONNRESET)))
        } else {
            finish(with: expectingCloseNotify ? .truncated : .finished)
        }
    }

    /// Returns whether the delegate is to be offered the buffer now.
    mutating func takeOffer() -> Bool {
        guard hasUnofferedInput, !isPaused else { return false }
        hasUnofferedInput = false
        return true
    }

    /// The end, if the delegate is to be told of it now: once, after all input, and never while paused.
    mutating func takeEnd() -> ChannelEnd? {
        guard case .ended(let end) = source, !isPaused, !hasUnofferedInput else { return nil }
        source = .reported(end)
        return end
    }
}
