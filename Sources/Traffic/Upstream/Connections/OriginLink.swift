import Addresses
import EventLoop
import HTTP
import Policy
import Support
import TLS
import Trust

/// A connection to an origin that has passed, whatever it goes on to carry.
package final class OriginLink {
    /// What the origin showed, and what was made of it.
    struct Verification {
        let proof: TrustProof
        let evidence: Evidence
        let standing: ChainStanding
        /// When the origin last showed its certificates. A resumed session does not move it.
        let since: Moment
    }

    /// Why anything may be sent at all.
    enum Clearance {
        indirect case verified(Verification)
        case cleartext
        /// The caller makes its own TLS connection, and judges the chain.
        case passedThrough
    }

    /// A caller that leaves sooner than this says nothing about the origin.
    private static let patience = Duration.seconds(1)

    package let channel: Channel
    /// Nil when a parent proxy resolved the name.
    package let address: SocketAddress?
    package let port: UInt16
    package let speaksHTTP2: Bool
    /// The TLS version that the origin chose, on a connection that is passed through.
    package var overheardVersion: TLSVersion?

    let clearance: Clearance
    let negotiated: Negotiated?
    /// The endpoint that was dialled.
    let target: Endpoint
    let opened: Moment
    var plan: RoutePlan
    /// Nil unless the host has other endpoints or addresses.
    var placement: Placement?
    /// Nil unless the rule limits connections.
    var permit: Permit?
    /// The dial of a connection that is passed through, until the caller's hello has been sent.
    var unfinishedDial: Failover?
    /// The generation of the rules that last let it pass.
    package internal(set) var generation = -1
    private let holdsUntil: Timestamp
    private let standing: ChainStanding?
    private let missesReportOnlyPins: Bool
    private let current: LimitsInForce

    init(
        _ channel: Channel, to target: Endpoint, at address: SocketAddress?, clearance: Clearance,
        plan: RoutePlan,
        limits: LimitsInForce
    ) {
        self.channel = channel
        self.target = target
        self.address = address
        self.clearance = clearance
        self.plan = plan
        port = plan.admission.endpoint.port
        current = limits
        opened = channel.loop.now
        let verification: Verification? = if case .verified(let found) = clearance { found } else { nil }
        holdsUntil = verification?.proof.holdsUntil ?? .distantFuture
        standing = verification?.standing
        missesReportOnlyPins = verification?.proof.reports.contains { $0.kind == .pinMismatch } ?? false
        negotiated = channel.tls?.negotiated
        speaksHTTP2 = channel.tls?.speaksHTTP2 ?? false
        channel.deadline = .never
    }

    package var admission: Admission { plan.admission }
    package var endpoint: Endpoint { plan.admission.endpoint }
    package var scheme: Scheme { plan.admission.usesTLS ? .https : .http }
    package var limits: Limits { plan.admission.limits(given: current.limits) }
    /// Whether its chain has been refused since it passed, on any connection.
    var isWithdrawn: Bool { standing?.isWithdrawn ?? false }

    /// Whether it may be given a new request.
    var isUsable: Bool {
        channel.end == nil && !isWithdrawn && channel.loop.now < opened + current.limits.poolMaxAge
            && Timestamp.now < holdsUntil && placement?.isPreferred != false
    }

    func takePermit() -> Permit? { permit.take() }

    /// A response's head has come.
    func noteAnswer() { placement?.lastAnswer.note(at: channel.loop.now) }

    /// The origin has ended a request without an answer.
    func noteUnanswered(_ refusal: Refusal) { placement?.noteUnanswered(refusal, under: plan.admission) }

    /// A caller has stopped waiting for the answer to a request that had all left. Callers often give up before
    /// `response_timeout`, which would then never show that an origin hangs.
    package func noteCallerGaveUp(waitingSince start: Moment) {
        guard let placement, start + Self.patience <= channel.loop.now, placement.lastAnswer.moment <= start
        else { return }
        let detail = "\(endpoint) had not answered when its callers gave up"
        noteUnanswered(.fault(.responseTimeout, detail: detail))
    }

    /// A whole request, or a PING, has gone unanswered for this long.
    func noteStall(of wait: Duration, _ refusal: Refusal) {
        placement?.noteStall(of: wait, refusal, under: plan.admission)
    }

    /// Set once its certificate has been found to be revoked, after which nothing more may be sent on it.
    package var revocation: Refusal? {
        guard let finding = standing?.revoked, case .verified(let verification) = clearance else {
            return nil
        }
        let violation = admission.violation(
            for: finding, action: .blocked, in: verification.evidence, at: address)
        return .violation(violation)
    }

    /// A secret goes only under TLS, and past a report-only pin mismatch only if its credential says so.
    package func mayCarrySecret(despitePinReports: Bool) -> Bool {
        guard case .verified = clearance else { return false }
        return despitePinReports || !missesReportOnlyPins
    }

    /// For an origin that asks for it late, by post-handshake authentication or renegotiation. The session has made sure
    /// that its certificate is still the one that passed.
    package func presentIdentity() { channel.present(plan.identity) }

    /// What to tell a caller whose exchange the connection took with it.
    package func refusal(forEnd end: ChannelEnd) -> Refusal {
        if case .tls = end { plan.pool.resumption = nil }
        return plan.admission.refusal(forLost: channel, at: address, end: end)
    }

    /// Saves the origin's latest session ticket, if it has sent one, for the route's next connection.
    package func keepTicket() {
        guard let ticket = channel.tls?.ticket.take(), case .verified(let verification) = clearance else {
            return
        }
        plan.pool.resumption = Resumption(ticket, from: target, after: verification)
    }

    func timeoutRefusal(after timeout: Duration) -> Refusal {
        var keys: [String] = []
        if timeout == limits.responseTimeout { keys.append("response_timeout") }
        if timeout == limits.streamTimeout { keys.append("stream_timeout") }
        let advice = keys.isEmpty ? "" : "; \(SettingAdvice.longer(keys, than: timeout))"
        return .fault(
            .responseTimeout, detail: "nothing moved to or from \(endpoint) for \(timeout.withUnit)\(advice)")
    }

    /// Why a relay was cut after it had been silent in both directions.
    package func idleRelayRefusal(after timeout: Duration) -> Refusal {
        let advice = SettingAdvice.longer(["stream_timeout"], than: timeout)
        return .fault(
            .responseTimeout,
            detail: "nothing moved to or from \(endpoint) for \(timeout.withUnit); \(advice)")
    }

    func badResponse(_ reason: String) -> Refusal {
        .fault(.badResponse, detail: "\(endpoint) sent a bad response: \(reason)")
    }
}

/// The limits of a loop's current configuration, which reach the connections that were made under an earlier one.
final class LimitsInForce {
    var limits: Limits

    init(_ limits: Limits) { self.limits = limits }
}
