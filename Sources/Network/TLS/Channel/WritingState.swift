/// Decides when a channel's sender is held back, and how the peer learns that the sending has ended.
struct WritingState {
    enum Stage {
        case open
        /// A FIN follows the last byte.
        case ending
        case ended
        /// A reset follows the last byte.
        case resetting
        /// The peer takes no more, and whatever is written is dropped.
        case failed
    }

    /// With more than this unsent, whoever feeds the channel should stop.
    static let highWater = 64 << 10

    private(set) var stage = Stage.open
    private(set) var isWritable = true
    /// Whether the socket is set to send a reset when it closes.
    var resetsOnClose = false

    /// Returns false if the sending has already been ended in some way.
    mutating func end() -> Bool {
        guard stage == .open else { return false }
        stage = .ending
        return true
    }

    /// A reset overrules an ordinary end, even one that has been sent: the peer may still be writing.
    mutating func endWithReset() { if stage != .failed { stage = .resetting } }

    mutating func fail() { stage = .failed }

    /// Call when nothing is left to send. Returns whether the FIN is due.
    mutating func takeFIN() -> Bool {
        guard stage == .ending else { return false }
        stage = .ended
        return true
    }

    /// Returns whether `isWritable` has changed. A sender that was stopped goes on only when all has left.
    mutating func noteUnsent(_ count: Int) -> Bool {
        let changes = isWritable ? count > Self.highWater : count == 0
        if changes { isWritable.toggle() }
        return changes
    }
}
