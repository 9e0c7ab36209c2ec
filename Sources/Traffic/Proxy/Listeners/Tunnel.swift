import Addresses
import EventLoop
import HTTP
import Journal
import Policy
import Support
import TLS
import Telemetry
import Upstream

/// From a caller's wish to reach a host and port to whatever serves it: the origin is judged, the caller
/// is answered, and the rule decides what the tunnel carries.
final class Tunnel {
    /// How the caller is waiting to be told whether it may go ahead.
    enum ReplyProtocol {
        case connect, socks
        /// The caller expects no reply from a proxy: it believes that it has reached the origin.
        case none
    }

    /// When a tunnel that may carry plain HTTP is agreed to.
    private enum PlainHTTP {
        case atOnce
        /// Once the origin has been reached in this way, so that a refusal can be the answer to the CONNECT.
        /// One that may not speak TLS has its certificate judged only when the caller has begun to.
        case onceReached(by: Scheme)
    }

    let channel: Channel
    let session: CallerSession
    let worker: Worker
    /// The first alert with which an origin answered a hello that was passed through.
    var originAlert: Alert?
    private let endpoint: Endpoint
    /// The reply that the caller has yet to get.
    private var pendingReply: ReplyProtocol
    /// A relay, or the first request inside, takes it over. Otherwise it ends here.
    private var record: ExchangeRecord

    init(
        _ channel: Channel, to endpoint: Endpoint, replyingBy reply: ReplyProtocol, in session: CallerSession,
        continuing record: ExchangeRecord? = nil
    ) {
        self.channel = channel
        self.endpoint = endpoint
        self.session = session
        worker = session.worker
        pendingReply = reply
        self.record = record ?? session.beginRecord(ofTunnelTo: endpoint)
    }

    func open() async {
        do {
            if try await startHandler() { return }
            session.publish(&record)
        } catch {
            refuse(error)
        }
        channel.finish(timeout: worker.limits.idleTimeout)
    }

    /// Returns whether a handler has taken the connection over.
    private func startHandler() async throws(Refusal) -> Bool {
        let caller = try await session.admit(session.login, going: endpoint)
        record.caller = caller?.name
        let upstream = worker.upstream
        let asker = Destination.Asker.caller(caller?.name)
        let known = upstream.knownPlan(for: Destination(endpoint, asker: asker))
        let rule = known?.admission.rule ?? upstream.configuration.rules.rule(for: endpoint)
        if let plainHTTP = plainHTTP(under: rule) {
            _ = try await upstream.plan(for: Destination(endpoint, scheme: .http, asker: asker))
            if case .onceReached(let scheme) = plainHTTP {
                try await judge(Destination(endpoint, scheme: scheme, asker: asker))
            }
            guard await agree() else { return false }
            if !callerSpeaksTLS {
                session.reportIfUnlisted(Destination(endpoint, scheme: .http, asker: asker))
                beginServing(.http)
                HTTP1Caller.serve(channel, in: session, waiting: worker.limits.headerTimeout)
                return true
            }
        }
        guard rule.mode == .passthrough || rule.payload == .bytes else {
            return try await serveRequests(to: Destination(endpoint, asker: asker))
        }
        try session.countRequest(by: caller)
        let handling: Destination.Handling = rule.mode == .passthrough ? .passthrough : .bytes
        return try await relay(to: Destination(endpoint, asker: asker, handling: handling))
    }

    /// SOCKS clients and Node's fetch open a tunnel for http:// too. Nil if this one may carry only TLS.
    private func plainHTTP(under rule: Rule) -> PlainHTTP? {
        guard pendingReply != .none, rule.payload == .http else { return nil }
        if endpoint.port == 80 { return .atOnce }
        guard rule.transport.allowsCleartext || rule.upgrades else { return nil }
        // A SOCKS refusal says too little to be worth judging first.
        if pendingReply == .socks { return .atOnce }
        guard rule.mode != .passthrough else { return nil }
        return .onceReached(by: rule.upgrades || endpoint.port == 443 ? .https : .http)
    }

    private var callerSpeaksTLS: Bool { channel.input.bytes.first == Hello.firstByte }

    private func judge(_ destination: Destination) async throws(Refusal) {
        try await session.dial(for: channel, notingIn: &record) { [worker] requester async throws(Refusal) in
            try await worker.upstream.ensureReady(destination, for: requester)
        }
    }

    private func beginServing(_ scheme: Scheme) {
        session.routingMode = .tunnel(endpoint, scheme)
        session.unusedTunnel = OpenTunnel(record, at: worker.loop.now)
    }

    /// Reports a refusal that came too late to be the tunnel's answer, and returns what a request would get.
    @discardableResult
    func reportLate(_ refusal: Refusal) -> LocalResponse {
        record.refusal = refusal.name
        return session.report(refusal, going: endpoint, in: record.trace)
    }

    private func serveRequests(to destination: Destination) async throws(Refusal) -> Bool {
        session.reportIfUnlisted(destination)
        do { try await judge(destination) } catch {
            // A caller that expects no reply can be told only inside TLS, in answer to its request.
            guard pendingReply == .none else { throw error }
            session.standingRefusal = .reported(reportLate(error))
        }
        guard try await intercept(destination, speaking: .http2AndHTTP1) else { return false }
        beginServing(.https)
        if channel.tls?.speaksHTTP2 == true {
            HTTP2Caller.serve(channel, in: session)
        } else {
            HTTP1Caller.serve(channel, in: session, waiting: worker.limits.idleTimeout)
        }
        return true
    }

    private func relay(to destination: Destination) async throws(Refusal) -> Bool {
        session.reportIfUnlisted(destination)
        guard var link = try await dialForRelay(to: destination) else { return false }
        var isJoined = false
        defer { if !isJoined { link.channel.close() } }
        var relay: Relay { Relay(link, to: destination, as: session.login, in: session, continuing: record) }
        if destination.handling == .passthrough {
            isJoined = try await exchangeHellos(over: &link, to: destination)
            if isJoined { relay.splice(channel) }
        } else {
            let chosen = ApplicationProtocols([link.channel.tls?.chosenProtocol].compactMap(\.self))
            isJoined = try await intercept(destination, speaking: chosen) && session.standingRefusal == nil
            if isJoined { relay.join(channel) }
        }
        return isJoined
    }

    /// Nil if the caller left while it waited under the rule's limits.
    private func dialForRelay(to destination: Destination) async throws(Refusal) -> OriginLink? {
        let turn = Turn()
        do {
            return try await session.dial(for: channel, turn: turn, notingIn: &record) {
                [worker] requester async throws(Refusal) in
                try await worker.upstream.link(to: destination, for: requester, turn: turn)
            }
        } catch {
            guard turn.hasLeftQueue else { throw error }
            worker.upstream.findPartner(of: &record)
            record.partner?.count(.unanswered, taking: record.times)
            return nil
        }
    }

    /// Tells the caller to go ahead, and returns whether it has begun to.
    private func agree() async -> Bool {
        switch pendingReply {
        case .connect:
            channel.output.append("HTTP/1.1 200 Connection established\r\n\r\n")
            record.status = 200
        case .socks: channel.write(SOCKS.Reply.granted.message)
        case .none: break
        }
        pendingReply = .none
        channel.flushSoon()
        channel.deadline = worker.loop.now + worker.limits.headerTimeout
        return await channel.hasInput()
    }

    /// As `agree`, and throws if what the caller then sends is not TLS.
    func agreeOnTLS(to destination: Destination) async throws(Refusal) -> Bool {
        guard await agree() else { return false }
        guard callerSpeaksTLS else {
            throw .blocked(
                .cleartext, "The tunnel to \(endpoint) carried something other than TLS.", going: destination,
                fix:
                    "use https://, or for plain HTTP set `upgrade: true` or `transport.cleartext: true` for this host"
            )
        }
        return true
    }

    private func refuse(_ refusal: Refusal) {
        let response = session.refuseTunnel(refusal, ending: record)
        switch pendingReply {
        case .socks: channel.write(SOCKS.Reply(refusal).message)
        case .none where callerSpeaksTLS: channel.write(Alert(refusal, after: originAlert).record)
        case .connect, .none: response.write(to: &channel.output, answering: .connect)
        }
    }
}

extension Alert {
    fileprivate init(_ refusal: Refusal, after originAlert: Alert?) {
        switch refusal {
        // The origin's own alert says more than the gateway could.
        case .fault: self = originAlert ?? .accessDenied
        case .violation(let violation, _) where violation.kind == .tlsVersion: self = .protocolVersion
        case .violation(let violation, _) where violation.kind == .hostFronting: self = .unrecognizedName
        case .violation: self = .accessDenied
        }
    }
}
