import Addresses
import DNS
import EventLoop
import Glibc
import Journal
import PKI
import Policy
import Support
import TLS
import Telemetry
import Trust

/// One attempt to reach an origin: resolve, guard, connect, shake hands, judge, and only then show the
/// identity. It keeps what it saw, for `probe`.
package final class OriginConnector {
    enum Goal {
        /// A request is waiting, and will find out by itself if the identity is refused late.
        case request
        /// Nothing is sent yet, so wait a moment to hear whether the identity was accepted.
        case readiness
    }

    package internal(set) var address: SocketAddress?
    package private(set) var negotiated: Negotiated?
    package private(set) var evidence: Evidence?
    package private(set) var verdict: Result<TrustProof, Distrust>?
    package private(set) var wasAskedForIdentity = false

    let upstream: Upstream
    let admission: Admission
    let requester: Requester
    private var protocols: ApplicationProtocols
    var loop: EventLoop { upstream.loop }
    var limits: Limits { upstream.configuration.limits }

    init(_ admission: Admission, for requester: Requester, through upstream: Upstream) {
        self.admission = admission
        self.requester = requester
        self.upstream = upstream
        protocols = admission.probeProtocols
    }

    func open(for plan: RoutePlan, goal: Goal, speaking protocols: ApplicationProtocols) async throws(Refusal)
        -> OriginLink
    {
        self.protocols = protocols
        var addresses = try await permittedAddresses()
        let isPassedThrough = admission.destination.handling == .passthrough
        if isPassedThrough, admission.rule.pins != nil {
            try await inspect(at: addresses)
            addresses = address.map { [$0] }
        }
        var resumption = plan.pool.usableResumption
        while true {
            let channel = try await connect(to: addresses)
            let clearance: OriginLink.Clearance?
            if isPassedThrough {
                clearance = .passedThrough
            } else if admission.usesTLS {
                clearance = try await secure(channel, plan: plan, goal: goal, resuming: resumption)
            } else {
                clearance = .cleartext
            }
            if let clearance {
                return OriginLink(
                    channel, to: address, clearance: clearance, plan: plan, limits: upstream.limitsInForce)
            }
            // The ticket was at fault, so the next round makes a full handshake.
            resumption = nil
            plan.pool.resumption = nil
        }
    }

    /// Goes as far as the verdict, and hangs up without showing an identity.
    func inspect() async throws(Refusal) { try await inspect(at: permittedAddresses()) }

    func inspect(at addresses: [SocketAddress]?) async throws(Refusal) {
        let channel = try await connect(to: addresses)
        defer { channel.close() }
        do { try await handshake(channel, offering: admission.offer, resuming: nil) } catch {
            throw await explain(error, on: channel)
        }
        let evidence = gatherEvidence(from: channel)
        _ = try conclude(await upstream.judge(evidence, for: admission), on: evidence)
    }

    // MARK: TCP

    /// Nil when the rule leaves the name, and so the guard, to a parent proxy.
    private func permittedAddresses() async throws(Refusal) -> [SocketAddress]? {
        let target = admission.rule.connectTo ?? admission.endpoint
        if admission.rule.via?.resolver == .parent, target.host.address == nil { return nil }
        return try upstream.addressGuard.permitted(await resolve(target), for: admission)
    }

    func resolve(_ target: Endpoint) async throws(Refusal) -> [SocketAddress] {
        do {
            return try await upstream.resolver.addresses(of: target.host).map {
                SocketAddress(ip: $0, port: target.port)
            }
        } catch {
            throw .fault(
                error.timedOut ? .dnsTimeout : .dnsError,
                detail: "cannot resolve \(target.host): \(error.reason)")
        }
    }

    /// A connection on which TLS can begin.
    private func connect(to addresses: [SocketAddress]?) async throws(Refusal) -> Channel {
        let channel = try await connectTCP(to: addresses)
        try await askForTLSIfNeeded(on: channel)
        return channel
    }

    private func connectTCP(to addresses: [SocketAddress]?) async throws(Refusal) -> Channel {
        if let parent = admission.rule.via { return try await connect(through: parent, to: addresses) }
        let (channel, reached) = try await reach(addresses ?? [], named: admission.endpoint.description)
        address = reached
        return channel
    }

    func reach(_ addresses: [SocketAddress], named name: String) async throws(Refusal) -> (
        Channel, SocketAddress
    ) {
        let socket: Socket
        let reached: SocketAddress
        do { (socket, reached) = try await loop.dial(addresses, timeout: limits.connectTimeout) } catch {
            let fault: Fault =
                switch error.cause.code {
                case ETIMEDOUT: .connectionTimeout
                case ECONNREFUSED, ECONNRESET: .connectionRefused
                case EMFILE, ENFILE, ENOBUFS, ENOMEM: .overloaded
                default: .unroutable
                }
            let place = error.address.map { " at \($0)" } ?? ""
            var detail = "cannot connect to \(name)\(place): \(error.cause)"
            if fault == .connectionTimeout {
                detail += "; " + SettingAdvice.longer(["connect_timeout"], than: limits.connectTimeout)
            }
            throw .fault(fault, detail: detail)
        }
        let meter = upstream.meter
        let channel: Channel
        do { channel = try Channel(socket, on: loop) } catch {
            throw .fault(.overloaded, detail: "cannot watch another connection: \(error)")
        }
        meter.count(.dials)
        meter.count(.openOrigins)
        channel.onSent = { meter.count(.openOrigins, by: -1) }
        return (channel, reached)
    }

    // MARK: TLS

    /// Shakes hands and judges the origin. Nil when the ticket was at fault, so that a full handshake may yet succeed. Closes the channel
    /// unless it returns a clearance.
    private func secure(
        _ channel: Channel, plan: RoutePlan, goal: Goal, resuming resumption: RoutePool.Resumption?
    ) async throws(Refusal) -> OriginLink.Clearance? {
        var isKept = false
        defer { if !isKept { channel.close() } }
        let started = loop.now
        var offer = admission.offer
        offer.avoidsPSS = plan.identity?.signer.canUsePSS == false
        do { try await handshake(channel, offering: offer, resuming: resumption?.ticket) } catch {
            if case .timedOut = error {
                plan.pool.resumption = nil
            } else if resumption != nil {
                return nil
            }
            let refusal = await explain(error, on: channel)
            guard offer.avoidsPSS, negotiated?.version == .tls13 else { throw refusal }
            let conflict = Problem(
                "its key cannot sign with RSA-PSS, which TLS 1.3 needs, and TLS 1.2 is not to be had with this host",
                hint: "use an ECDSA key or a token with PSS, or have TLS 1.2 allowed")
            throw admission.unavailableIdentity(conflict, at: address)
        }
        let roundTrips = Duration.milliseconds(loop.now.milliseconds - started.milliseconds)

        let resumed = channel.tls?.negotiated?.isResumed == true ? resumption : nil
        // A resumed session is judged like any other, on the certificates that began it.
        let evidence = resumed?.verification.evidence ?? gatherEvidence(from: channel)
        let standing = upstream.services.standings.standing(of: evidence.chain, for: admission)
        let verdict = await upstream.judge(evidence, for: admission)
        if resumed != nil, case .failure = verdict { return nil }
        let proof = try conclude(verdict, on: evidence)

        if channel.wantsCertificate {
            // An origin that has hung up before it was shown anything has not objected to anything.
            if let end = channel.end { throw admission.refusal(forLost: channel, at: address, end: end) }
            do {
                try await showIdentity(
                    plan.identity, to: channel, trusting: proof, goal: goal, after: roundTrips)
            } catch {
                throw admission.refusal(
                    forUnfinished: channel, at: address, end: error, timeout: limits.handshakeTimeout)
            }
        }
        isKept = true
        upstream.meter.count(resumed == nil ? .originHandshakes : .originResumptions)
        let since = resumed?.verification.since ?? started
        return .verified(.init(proof: proof, evidence: evidence, standing: standing, since: since))
    }

    /// Runs the handshake until the origin asks for a certificate or, if it never does, to the end.
    private func handshake(_ channel: Channel, offering offer: TLSOffer, resuming ticket: SessionTicket?)
        async throws(ChannelEnd)
    {
        do {
            let context = try upstream.context(offering: offer)
            let session = try TLSSession(
                to: admission.serverName, using: context, speaking: protocols, resuming: ticket)
            session.limitChain(toBytes: limits.chainBytes)
            channel.start(session)
        } catch {
            throw .tls(.other(error.description))
        }
        let loopGuard = upstream.services.loopGuard
        let random = channel.tls?.clientRandom ?? []
        loopGuard.helloSent(withRandom: random)
        defer { loopGuard.helloAnswered(withRandom: random) }
        channel.deadline = loop.now + limits.handshakeTimeout
        try await channel.wait { channel.wantsCertificate || channel.tls?.isEstablished == true }
        negotiated = channel.tls?.negotiated
        wasAskedForIdentity = channel.wantsCertificate
    }

    private func gatherEvidence(from channel: Channel) -> Evidence {
        Evidence(
            chain: channel.tls?.peerChain ?? [], stapledResponse: channel.tls?.stapledResponse,
            handshakeTimestamps: channel.tls?.timestamps)
    }

    private func conclude(_ verdict: Result<TrustProof, Distrust>, on evidence: Evidence) throws(Refusal)
        -> TrustProof
    {
        self.evidence = evidence
        self.verdict = verdict
        return try upstream.conclude(
            verdict, on: evidence, at: address, for: admission, client: requester.client)
    }

    /// Taking the proof makes it impossible to call this for an origin that has not passed.
    private func showIdentity(
        _ identity: Identity?, to channel: Channel, trusting _: TrustProof, goal: Goal,
        after roundTrips: Duration
    ) async throws(ChannelEnd) {
        channel.deadline = loop.now + limits.handshakeTimeout
        channel.present(identity)
        try await channel.wait { channel.tls?.isEstablished == true }
        guard goal == .readiness, negotiated?.version == .tls13 else { return }
        // In TLS 1.3 our side finishes before the origin has looked. A ticket, data or a close_notify
        // means that it is content.
        try await channel.wait(atMost: min(roundTrips * 2 + .milliseconds(50), .seconds(1))) {
            if case .finished? = channel.end { return true }
            return channel.tls?.ticket != nil || !channel.input.isEmpty
        }
    }

    /// An origin that turns an offer down rarely says why. A second hello that offers everything, and is
    /// followed by nothing, shows what it would have taken.
    private func explain(_ end: ChannelEnd, on failed: Channel) async -> Refusal {
        failed.close()
        if case .timedOut = end { return admission.helloTimeout(after: limits.handshakeTimeout) }
        return admission.refusal(forRejectedOffer: end, trial: await trialHandshake(), at: address)
    }

    /// Tries the rule's highest version, and then another: some origins break off at an offer of TLS 1.3, and
    /// some take nothing else.
    private func trialHandshake() async -> TrialHandshake? {
        let highest = admission.offer.maximumVersion
        for version in [highest, highest == .tls13 ? .tls12 : .tls13] {
            guard let channel = try? await connect(to: address.map { [$0] }) else { return nil }
            defer { channel.close() }
            var offer = TLSOffer.unrestricted
            offer.maximumVersion = version
            do { try await handshake(channel, offering: offer, resuming: nil) } catch {
                if case .timedOut = error { return nil }
                continue
            }
            let seen = gatherEvidence(from: channel)
            evidence = seen
            return negotiated.map { TrialHandshake(maximumVersion: version, choice: $0, chain: seen.chain) }
        }
        return nil
    }
}
