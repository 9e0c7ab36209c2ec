import PKI
import Support

/// All that decides when an identity is next renewed.
package struct RenewalStanding: Sendable, Equatable, Packable {
    /// The dates of the certificate in use. Nil if there is none yet.
    package let life: ClosedRange<Timestamp>?
    /// In the past for an identity that has no certificate.
    package let due: Timestamp
    package let state: RenewalState

    init(current: Attributes?, next: Attributes?, state: RenewalState) {
        self.state = state
        let epoch = Timestamp(seconds: 0)
        guard let current, let inUse = current.life else {
            life = nil
            due = epoch
            return
        }
        let start = max(epoch, inUse.start)
        life = start...max(start, inUse.end)
        // A version that will take over without a gap is as good as a renewal.
        let covering = next.flatMap { $0.life?.start ?? .distantFuture <= inUse.end ? $0 : nil } ?? current
        let end = covering.life?.end ?? inUse.end
        due = max(epoch, covering.leaf.map { RenewalState.dueTime(of: $0, endingBy: end) } ?? epoch)
    }

    package var nextAttempt: Timestamp { max(due, state.pausedUntil ?? due) }

    /// A lease for an attempt that may take `timeout`. If its holder dies, the others must be left time to
    /// renew, so it ends no later than half-way to the certificate's end, but lasts ten seconds at least.
    package func leaseEnd(forAttemptOf timeout: Duration, at now: Timestamp) -> Timestamp {
        let whole = timeout + .seconds(30)
        guard let end = life?.upperBound, now < end else { return now + whole }
        return now + min(whole, max(.seconds(10), (end - now) / 2))
    }

    package func pack(into packer: inout Packer) {
        packer.put(life?.lowerBound, life?.upperBound, due, state)
    }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        let start: Timestamp? = try unpacker.take()
        let end: Timestamp? = try unpacker.take()
        life = start.map { $0...max($0, end ?? $0) }
        due = try unpacker.take()
        state = try unpacker.take()
    }
}
