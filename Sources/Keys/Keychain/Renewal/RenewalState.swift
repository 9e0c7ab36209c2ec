import PKI
import Support

/// How the renewal of one identity is going. It is stored, so a fleet's replicas take turns by it, and a
/// restart does not start the retries afresh.
package struct RenewalState: Sendable, Equatable, Packable {
    /// The attempts in a row that have failed.
    package private(set) var failures = 0
    package private(set) var lastFailure: Problem?
    /// No attempt is made before this, even if the certificate is due.
    package private(set) var pausedUntil: Timestamp?
    package internal(set) var lease: RenewalLease?

    init() {}

    /// Two thirds of the way through the certificate's life, less up to a thirtieth of it. That jitter comes
    /// from the certificate, so every replica finds the same time.
    package static func dueTime(of certificate: Certificate) -> Timestamp {
        let life = certificate.notAfter - certificate.notBefore
        let jitter = life / 30 * Int(certificate.der.sha256[0]) / 255
        return certificate.notBefore + life * 2 / 3 - jitter
    }

    /// Five seconds after the first failure, and doubling up to an hour. It is never over an eighth of the time
    /// that the certificate has left, or over a minute once that has ended.
    package static func pause(afterFailures count: Int, certificateEnds end: Timestamp?, at now: Timestamp)
        -> Duration
    {
        let doubled = Duration.seconds(5 << min(max(count - 1, 0), 10))
        guard let end, now < end else { return min(doubled, .minutes(1)) }
        return max(.seconds(1), min(doubled, .hours(1), (end - now) / 8))
    }

    mutating func noteFailure(_ problem: Problem, certificateEnds end: Timestamp?, at now: Timestamp) {
        func bounded(_ text: String) -> String { String(text.unicodeScalars.prefix(1024)) }
        failures += 1
        lastFailure = Problem(bounded(problem.description), hint: problem.hint.map(bounded))
        pausedUntil = now + Self.pause(afterFailures: failures, certificateEnds: end, at: now)
    }

    /// An issuer may backdate a short certificate so far that it is due on arrival. The pause keeps that from
    /// becoming a tight loop.
    mutating func noteSuccess(certificateEnds end: Timestamp, at now: Timestamp) {
        self = RenewalState()
        pausedUntil = now + max(.seconds(1), (end - now) / 3)
    }

    /// The version that a rollback returns to is usually due, and a renewal at once would undo the rollback.
    mutating func noteRollback(to end: Timestamp, at now: Timestamp) {
        pausedUntil = now + min(.days(1), max(.zero, (end - now) / 2))
    }

    package func pack(into packer: inout Packer) { packer.put(failures, lastFailure, pausedUntil, lease) }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        failures = try unpacker.take()
        lastFailure = try unpacker.take()
        pausedUntil = try unpacker.take()
        lease = try unpacker.take()
    }
}

/// One process's turn to renew an identity.
package struct RenewalLease: Sendable, Equatable, Packable {
    package let machine: String
    package let process: Int
    package let until: Timestamp

    package init(machine: String, process: Int, until: Timestamp) {
        self.machine = machine
        self.process = process
        self.until = until
    }

    package func pack(into packer: inout Packer) { packer.put(machine, process, until) }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        self.init(machine: try unpacker.take(), process: try unpacker.take(), until: try unpacker.take())
    }
}

/// All that decides when an identity is next renewed.
package struct RenewalStanding: Sendable, Equatable, Packable {
    /// The dates of the certificate in use. Nil if there is none yet.
    package let life: ClosedRange<Timestamp>?
    /// In the past for an identity that has no certificate.
    package let due: Timestamp
    package let state: RenewalState

    init(current: Certificate?, next: Certificate?, state: RenewalState) {
        self.state = state
        let epoch = Timestamp(seconds: 0)
        guard let current else {
            life = nil
            due = epoch
            return
        }
        let start = max(epoch, current.notBefore)
        life = start...max(start, current.notAfter)
        // A version that will take over without a gap is as good as a renewal.
        let covering = next.flatMap { $0.notBefore <= current.notAfter ? $0 : nil } ?? current
        due = max(epoch, RenewalState.dueTime(of: covering))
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

extension Problem: Packable {
    package func pack(into packer: inout Packer) { packer.put(description, hint) }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        self.init(try unpacker.take(), hint: try unpacker.take())
    }
}
