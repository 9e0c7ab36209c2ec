import Support

/// Decides when a child counts as started or lost, and when the next one may start.
struct RestartState {
    enum Phase {
        /// There is no child.
        case vacant
        /// The child has yet to carry out its first order.
        case starting
        case running
    }

    enum Change {
        case started
        /// The child ended or hung before it had carried out its first order.
        case failedToStart
        /// The child ended or hung while it was running.
        case lost
    }

    /// The least time between two starts, so that a child that cannot run is not restarted in a tight loop.
    static let pause = Duration.seconds(1)

    private(set) var phase = Phase.vacant
    private var lastAttempt: ContinuousClock.Instant?

    func isStartDue(at now: ContinuousClock.Instant) -> Bool {
        guard phase == .vacant else { return false }
        guard let lastAttempt else { return true }
        return now >= lastAttempt + Self.pause
    }

    mutating func noteStart(at now: ContinuousClock.Instant) {
        phase = .starting
        lastAttempt = now
    }

    mutating func noteEnd() { phase = .vacant }

    /// Returns what the child's status changes, or nil if it changes nothing.
    mutating func update(to status: ChildStatus) -> Change? {
        switch (phase, status) {
        case (.vacant, _), (_, .busy), (.running, .idle):
            return nil
        case (.starting, .idle):
            phase = .running
            return .started
        case (.starting, .hung), (.starting, .closed):
            phase = .vacant
            return .failedToStart
        case (.running, .hung), (.running, .closed):
            phase = .vacant
            return .lost
        }
    }
}
