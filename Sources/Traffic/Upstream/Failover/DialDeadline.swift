import EventLoop

/// Shares one deadline among the attempts of a dial. Each attempt but the last may use half of what is left,
/// so a silent endpoint always leaves time for the next.
struct DialDeadline {
    let total: Duration
    /// When the current attempt must end.
    private(set) var ofAttempt = Moment.never
    /// Nil until an attempt has had an alternative. An only attempt has just the usual timeouts.
    private var end: Moment?

    init(total: Duration) { self.total = total }

    func hasPassed(at now: Moment) -> Bool { end.map { $0 <= now } ?? false }

    mutating func beginAttempt(at now: Moment, isLast: Bool) {
        if end == nil, isLast { return }
        let end = end ?? now + total
        self.end = end
        ofAttempt = isLast ? end : now.adding(milliseconds: end.milliseconds(since: now) / 2)
    }

    /// For time that was not the endpoint's, as when the gateway fetches a CRL or waits for its caller.
    mutating func extend(byMilliseconds span: Int64) {
        guard let earlier = end else { return }
        end = earlier.adding(milliseconds: span)
        ofAttempt = ofAttempt.adding(milliseconds: span)
    }

    /// When a step that has this timeout must end.
    func limiting(_ timeout: Duration, from now: Moment) -> Moment { min(now + timeout, ofAttempt) }
}
