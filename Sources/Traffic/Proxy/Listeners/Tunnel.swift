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
    /// How the caller is waiting to be answered.
    enum ReplyProtocol {
        case connect, socks
        /// It is not: it is already talking as if to the origin.
        case open
    }

    let channel: Channel
    let session: CallerSession
    let worker: Worker
    private let endpoint: Endpoint
    private var door: ReplyProtocol

    init(_ channel: Channel, to endpoint: Endpoint, by door: ReplyProtocol, in session: CallerSession) {
        (self.channel, self.endpoint, self.door) = (channel, endpoint, door)
        (self.session, worker) = (session, session.worker)
    }

    func open() async {
        do { if try await handOver() { return } } catch { refuse(error) }
        channel.finish(timeout: worker.limits.idleTimeout)
    }

    /// Returns whether something has taken the connection over.
    private func handOver() async throws(Refusal) -> Bool {
        let caller = try await session.admit(session.login, going: endpoint)
        let (upstream, asker) = (worker.upstream, Destination.Asker.caller(caller?.name))
        let known = upstream.knownPlan(for: Destination(endpoint, asker: asker))
        let rule = known?.admission.rule ?? upstream.configuration.rules.rule(for: endpoint)
        if mayCarryPlainHTTP(under: rule) {
            _ = try await upstream.plan(for: Destination(endpoint, scheme: .http, asker: asker))
            guard await agree() else { return false }
            if channel.input.bytes.first != Hello.firstByte {
                session.course = .tunnel(endpoint, .http)
                HTTP1Caller(channel, in: session, waiting: worker.limits.headerTimeout)
                return true
            }
        }
        guard rule.mode == .passthrough || rule.payload == .bytes else {
            return try await serveRequests(to: Destination(endpoint, asker: asker))
        }
        try session.charge(caller)
        let destination = Destination(
            endpoint, asker: asker, handling: rule.mode == .passthrough ? .passthrough : .bytes)
        let link = try await session.whileDialling(for: channel) { () async throws(Refusal) in
            try await upstream.link(to: destination, for: session.requester)
        }
        var isJoined = false
        defer { if !isJoined { link.channel.close() } }
        let relay = Relay(link, to: destination, as: session.login, in: session)
        if destination.handling == .passthrough {
            isJoined = try await exchangeHellos(over: link, to: destination)
            if isJoined { relay.splice(channel) }
        } else {
            isJoined = try await intercept(destination, speaking: .unnamed) && session.standingRefusal == nil
            if isJoined { relay.join(channel) }
        }
        return isJoined
    }

    /// SOCKS clients open a tunnel for http:// too, and its refusals say too little to be worth judging first.
    private func mayCarryPlainHTTP(under rule: Rule) -> Bool {
        guard door != .open, rule.payload == .http else { return false }
        return endpoint.port == 80 || (door == .socks && (rule.transport.allowsCleartext || rule.upgrades))
    }

    private func serveRequests(to destination: Destination) async throws(Refusal) -> Bool {
        do {
            try await session.whileDialling(for: channel) { () async throws(Refusal) in
                try await worker.upstream.ensureReady(destination, for: session.requester)
            }
        } catch {
            guard door == .open else { throw error }
            session.standingRefusal = .recorded(session.record(error, going: endpoint))
        }
        guard try await intercept(destination, speaking: .http2AndHTTP1) else { return false }
        session.course = .tunnel(endpoint, .https)
        if channel.tls?.speaksHTTP2 == true {
            HTTP2Caller(channel, in: session)
        } else {
            HTTP1Caller(channel, in: session, waiting: worker.limits.idleTimeout)
        }
        return true
    }

    /// Tells the caller to go ahead, and returns whether it has begun to.
    private func agree() async -> Bool {
        switch exchange(&door, with: .open) {
        case .connect: channel.output.append("HTTP/1.1 200 Connection established\r\n\r\n")
        case .socks: channel.write(SOCKS.Reply.granted.message)
        case .open: break
        }
        channel.flushSoon()
        channel.deadline = worker.loop.now + worker.limits.headerTimeout
        return await channel.hasInput()
    }

    func agreeOnTLS(to destination: Destination) async throws(Refusal) -> Bool {
        guard await agree() else { return false }
        guard channel.input.bytes.first == Hello.firstByte else {
            let detail = "The tunnel to \(endpoint) carried something other than TLS."
            throw .violation(
                Violation(.cleartext, .blocked, detail, going: destination),
                fix: "use https://, or send an http:// request to the proxy without CONNECT")
        }
        return true
    }

    private func refuse(_ refusal: Refusal) {
        let response = session.record(refusal, going: endpoint)
        worker.upstream.meter.answered(response.status, afterMilliseconds: 0)
        switch door {
        case .socks: channel.write(SOCKS.Reply(refusal).message)
        case .open where channel.input.bytes.first == Hello.firstByte: channel.write(Alert(refusal).record)
        case .connect, .open: response.write(to: &channel.output, answering: .connect)
        }
    }
}

extension Alert {
    fileprivate init(_ refusal: Refusal) {
        let kind =
            if case .violation(let violation, _, _) = refusal { violation.kind } else { ViolationKind?.none }
        self =
            kind == .tlsVersion ? .protocolVersion : kind == .hostFronting ? .unrecognizedName : .accessDenied
    }
}
