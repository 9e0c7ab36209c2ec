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

/// Reaches an origin: resolve, guard, connect, shake hands, judge, and only then show the identity. `Failover`
/// gives it one endpoint after another. It keeps what the last attempt saw, for `probe`.
package final class OriginConnector: Ticking {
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
    var limits: Limits { admission.limits(given: upstream.configuration.limits) }

    var deadline: DialDeadline
    /// The endpoint of the current attempt.
    private(set) var target: Endpoint
    /// Whether a failure now is that of `address` alone, and not of all the addresses that were dialled.
    var hasReachedAddress = false
    /// Whether the origin passed, and was then answered when it asked for a certificate.
    private(set) var hasShownIdentity = false
    /// Asked on every tick, with the address if one has been reached. True gives the attempt up.
    var isFutile: ((SocketAddress?) -> Bool)?
    private(set) var isAbandoned = false
    /// Not weak, since a weak reference slows every later retain and release of the channel.
    private var latestChannel: Channel?

    init(_ admission: Admission, for requester: Requester, through upstream: Upstream) {
        self.admission = admission
        self.requester = requester
        self.upstream = upstream
        protocols = admission.probeProtocols
        target = admission.endpoint
        let limits = admission.limits(given: upstream.configuration.limits)
        deadline = DialDeadline(total: limits.connectTimeout + limits.handshakeTimeout)
    }

    func open(
        at permitted: [SocketAddress]?, for plan: RoutePlan, goal: Goal,
        speaking protocols: ApplicationProtocols
    ) async throws(Refusal) -> OriginLink {
        self.protocols = protocols
        var addresses = permitted
        let isPassedThrough = admission.destination.handling == .passthrough
        if isPassedThrough, admission.rule.pins != nil {
            try await inspect(at: addresses)
            addresses = address.map { [$0] }
        }
        var resumption = plan.pool.usableResumption.flatMap { $0.target == target ? $0 : nil }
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
                    channel, to: target, at: address, clearance: clearance, plan: plan,
                    limits: upstream.limitsInForce)
            }
            // The ticket was at fault, so the next round makes a full handshake.
            resumption = nil
            plan.pool.resumption = nil
        }
    }

    /// Goes as far as the verdict, and hangs up without showing an identity.
    func inspect(at addresses: [SocketAddress]?) async throws(Refusal) {
        let channel = try await connect(to: addresses)
        defer { channel.close() }
        do { try await handshake(channel, offering: admission.offer, resuming: nil) } catch {
            throw await explain(error, on: channel)
        }
        let evidence = gatherEvidence(from: channel)
        _ = try conclude(await judge(evidence), on: evidence)
    }

    /// Goes as far as a caller's dial would without an identity, and hangs up.
    func checkHealth(at addresses: [SocketAddress]?) async throws(Refusal) {
        let isCallersToJudge = admission.destination.handling == .passthrough && admission.rule.pins == nil
        if admission.usesTLS, !isCallersToJudge { return try await inspect(at: addresses) }
        let channel = try await connect(to: addresses)
        defer { channel.close() }
        guard isCallersToJudge else { return }
        do { try await handshake(channel, offering: .unrestricted, resuming: nil) } catch {
            // An origin that turns down this hello may take the caller's.
            if case .tls(.alertReceived(let alert)) = error, !alert.holdsForAnyHello { return }
            throw admission.refusal(
                forUnfinished: channel, at: address, end: error, timeout: limits.handshakeTimeout)
        }
        if let refusal = negotiated.flatMap({ admission.shortfall(of: $0.version, at: address) }) {
            throw refusal
        }
    }

    // MARK: One attempt of several

    /// When a step of a handshake that begins now must end.
    var handshakeDeadline: Moment {
        isAbandoned ? loop.now : deadline.limiting(limits.handshakeTimeout, from: loop.now)
    }

    func beginAttempt(at target: Endpoint, isLast: Bool) {
        self.target = target
        deadline.beginAttempt(at: loop.now, isLast: isLast)
        address = nil
        negotiated = nil
        evidence = nil
        verdict = nil
        wasAskedForIdentity = false
        hasReachedAddress = false
        hasShownIdentity = false
        isFutile = nil
        isAbandoned = false
    }

    /// Runs a part of the attempt, which times out at once if `isFutile` says so.
    func whileWatched<Value>(_ body: () async throws(Refusal) -> Value) async throws(Refusal) -> Value {
        if isFutile != nil { loop.startTicking(self) }
        defer { loop.stopTicking(self) }
        return try await body()
    }

    package func tick(at now: Moment) {
        guard isFutile?(address) == true else { return }
        isAbandoned = true
        latestChannel?.deadline = now
    }

    // MARK: TCP

    /// The target's addresses that may be dialled. A lone nil leaves the name, and so the guard, to a parent
    /// proxy.
    func candidates() async throws(Refusal) -> [SocketAddress?] {
        if admission.rule.via?.resolver == .parent, target.host.address == nil { return [nil] }
        let addresses = try upstream.addressGuard.permitted(await resolve(target), for: admission)
        guard admission.rule.via == nil else { return addresses }
        return try reachableFromSource(addresses, named: "\(target)")
    }

    /// A source address can reach only addresses of its own family.
    private func reachableFromSource(_ addresses: [SocketAddress], named name: String) throws(Refusal)
        -> [SocketAddress]
    {
        guard let source = admission.rule.sourceAddress else { return addresses }
        let reachable = addresses.filter { $0.ip.isV4 == source.isV4 }
        guard reachable.isEmpty else { return reachable }
        throw .fault(
            .unroutable,
            detail:
                "\(name) has no IPv\(source.isV4 ? 4 : 6) address, which `source_address: \(source)` needs")
    }

    func resolve(_ target: Endpoint) async throws(Refusal) -> [SocketAddress] {
        if target.host.address == nil { requester.timeline?.enter(.dns, at: loop.now) }
        do {
            return try await upstream.resolver.addresses(of: target.host, until: deadline.ofAttempt).map {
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
        hasReachedAddress = true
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
        requester.timeline?.enter(.connect, at: loop.now)
        let socket: Socket
        let reached: SocketAddress
        let source = admission.rule.sourceAddress
        let addresses = try reachableFromSource(addresses, named: name)
        let end = deadline.limiting(limits.connectTimeout, from: loop.now)
        do {
            (socket, reached) = try await loop.dial(
                addresses, from: source, timeout: .milliseconds(max(end.milliseconds(since: loop.now), 0)),
                unless: { isAbandoned })
        } catch {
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
            if let source, fault == .unroutable {
                detail += "; check that `source_address: \(source)` is this machine's, and has a route there"
            }
            throw .fault(fault, detail: detail)
        }
        let meter = upstream.meter
        let channel: Channel
        do { channel = try Channel(socket, on: loop) } catch {
            throw .fault(.overloaded, detail: "cannot watch another connection: \(error)")
        }
        latestChannel = channel
        meter.count(.dials)
        meter.count(.openOrigins)
        channel.onSent = { meter.count(.openOrigins, by: -1) }
        return (channel, reached)
    }

    // MARK: TLS

    /// Shakes hands and judges the origin. Nil when the ticket was at fault, so that a full handshake may yet
    /// succeed. Closes the channel unless it returns a clearance.
    private func secure(
        _ channel: Channel, plan: RoutePlan, goal: Goal, resuming resumption: Resumption?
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
        let evidence = resumed?.evidence ?? gatherEvidence(from: channel)
        let standing = upstream.services.standings.standing(of: evidence.chain, for: admission)
        let verdict = await judge(evidence)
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
        let since = resumed?.since ?? started
        return .verified(.init(proof: proof, evidence: evidence, standing: standing, since: since))
    }

    /// Runs the handshake until the origin asks for a certificate or, if it never does, to the end.
    private func handshake(_ channel: Channel, offering offer: TLSOffer, resuming ticket: SessionTicket?)
        async throws(ChannelEnd)
    {
        requester.timeline?.enter(.handshake, at: loop.now)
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
        channel.deadline = handshakeDeadline
        try await channel.wait { channel.wantsCertificate || channel.tls?.isEstablished == true }
        negotiated = channel.tls?.negotiated
        wasAskedForIdentity = channel.wantsCertificate
    }

    private func gatherEvidence(from channel: Channel) -> Evidence {
        Evidence(
            chain: channel.tls?.peerChain ?? [], stapledResponse: channel.tls?.stapledResponse,
            handshakeTimestamps: channel.tls?.timestamps)
    }

    /// Judging may fetch from other hosts, so its time is not taken from the endpoint's.
    private func judge(_ evidence: Evidence) async -> Result<TrustProof, Distrust> {
        let start = loop.now
        defer { deadline.extend(byMilliseconds: loop.now.milliseconds(since: start)) }
        return await upstream.judge(evidence, for: admission)
    }

    private func conclude(_ verdict: Result<TrustProof, Distrust>, on evidence: Evidence) throws(Refusal)
        -> TrustProof
    {
        self.evidence = evidence
        self.verdict = verdict
        return try upstream.conclude(
            verdict, on: evidence, at: address, for: admission, askedBy: requester)
    }

    /// Taking the proof makes it impossible to call this for an origin that has not passed.
    private func showIdentity(
        _ identity: Identity?, to channel: Channel, trusting _: TrustProof, goal: Goal,
        after roundTrips: Duration
    ) async throws(ChannelEnd) {
        channel.deadline = handshakeDeadline
        hasShownIdentity = true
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
        if case .tls(.notTLS) = end { return admission.cleartextAnswer(at: address) }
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
