import Addresses
import EventLoop
import HTTP
import Policy
import Support
import TLS
import Trust

/// A connection to an origin that has passed, whatever it goes on to carry.
package final class OriginLink {
    /// Why anything may be sent at all.
    enum Clearance {
        case verified(TrustProof, Evidence, since: Moment)
        case cleartext
        /// The caller makes its own TLS connection, and judges the chain.
        case passedThrough
    }

    package let channel: Channel
    /// Nil when a parent proxy resolved the name.
    package let address: SocketAddress?
    package let port: UInt16
    package let speaksHTTP2: Bool
    /// What the origin chose on a connection that is passed through.
    package var overheardVersion: TLSVersion?

    let clearance: Clearance
    let negotiated: Negotiated?
    let limits: Limits
    var plan: Plan
    /// That of the rules which last let it pass.
    package internal(set) var generation = -1
    private let holdsUntil: Timestamp

    init(_ channel: Channel, to address: SocketAddress?, clearance: Clearance, plan: Plan, limits: Limits) {
        self.channel = channel
        self.address = address
        self.clearance = clearance
        self.plan = plan
        port = plan.admission.endpoint.port
        self.limits = limits
        holdsUntil =
            if case .verified(let proof, _, _) = clearance { proof.holdsUntil } else { .distantFuture }
        negotiated = channel.tls?.negotiated
        speaksHTTP2 = channel.tls?.speaksHTTP2 ?? false
        channel.deadline = .never
    }

    package var admission: Admission { plan.admission }
    package var endpoint: Endpoint { plan.admission.endpoint }
    package var scheme: Scheme { plan.admission.usesTLS ? .https : .http }
    var isUsable: Bool { channel.end == nil && Timestamp.now < holdsUntil }

    /// A secret goes only under TLS, and never past a pin mismatch, even one that is only reported.
    package var mayCarrySecret: Bool {
        guard case .verified(let proof, _, _) = clearance else { return false }
        return !proof.reports.contains { $0.kind == .pinMismatch }
    }

    /// The origin asks late, by post-handshake authentication or renegotiation. The session has made sure
    /// that its certificate is still the one that passed.
    package func presentIdentity() { channel.present(plan.identity) }

    /// What to tell a caller whose exchange the connection took with it.
    package func refusal(forEnd end: ChannelEnd) -> Refusal {
        if case .tls = end { plan.pool.resumption = nil }
        return plan.admission.refusal(forLost: channel, at: address, end: end)
    }

    package func keepTicket() {
        guard let ticket = channel.tls?.ticket.take(), case .verified(_, let evidence, let since) = clearance
        else { return }
        plan.pool.resumption = RoutePool.Resumption(
            ticket: ticket, evidence: evidence, since: since, holdsUntil: holdsUntil)
    }

    func timeoutRefusal(after timeout: Duration) -> Refusal {
        .fault(.responseTimeout, detail: "nothing moved to or from \(endpoint) for \(timeout.withUnit)")
    }

    func badResponse(_ reason: String) -> Refusal {
        .fault(.badResponse, detail: "\(endpoint) sent a bad response: \(reason)")
    }
}
