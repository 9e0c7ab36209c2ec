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
    package static func dueTime(of certificate: Certificate, endingBy end: Timestamp = .distantFuture)
        -> Timestamp
    {
        let life = min(certificate.notAfter, end) - certificate.notBefore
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
