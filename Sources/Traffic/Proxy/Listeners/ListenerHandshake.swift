import Addresses
import EventLoop
import HTTP
import Journal
import PKI
import Policy
import Support
import TLS
import Upstream

/// Reads the start of a new connection, which says who is calling and where to. Every way in ends at
/// `HTTP1Caller`, `Tunnel` or `Relay`.
final class ListenerHandshake {
    private let bound: BoundListener
    private let session: CallerSession
    private let worker: Worker
    private var channel: Channel
    /// The port that the caller connected to, if a load balancer has said.
    private var balancedPort: UInt16?

    init(_ channel: Channel, at bound: BoundListener, in session: CallerSession) {
        self.channel = channel
        self.bound = bound
        self.session = session
        worker = session.worker
    }

    func run() async {
        channel.deadline = worker.loop.now + worker.limits.headerTimeout
        do {
            guard try await readProxyHeader(), try await acceptTLS(), try await dispatch() else {
                return finish()
            }
        } catch {
            if case .malformed(let fault) = error {
                session.report(.fault(.badRequest, detail: fault.reason), going: nil)
            }
            if case .refused(let refusal) = error { session.report(refusal, going: fixedEndpoint) }
            session.recordEarlyRejection(named: error.name)
            // On a plain stream of bytes, only a reset tells a refusal from an origin with nothing to say.
            if fixedEndpoint == nil { finish() } else { channel.reset() }
        }
    }

    private var fixedEndpoint: Endpoint? {
        if case .tunnel(let to) = bound.listener.kind { to } else { nil }
    }

    // Each step below returns whether the caller is still there.

    private func readProxyHeader() async throws(Rejection) -> Bool {
        guard bound.listener.balancers.contains(where: { $0.contains(session.client.ip) }) else {
            return true
        }
        guard
            let header = try await read({ bytes throws(MessageError) in
                try ProxyHeader(bytes).map { ($0, $0.length) }
            })
        else { return false }
        session.client = header.source ?? session.client
        balancedPort = header.destinationPort
        return true
    }

    /// The listener's own TLS. Everything after the handshake travels over a pair of sockets, so that it
    /// may be TLS in its turn.
    private func acceptTLS() async throws(Rejection) -> Bool {
        guard let context = bound.context else { return true }
        guard await channel.hasInput() else { return false }
        guard channel.input.bytes.first == Hello.firstByte else {
            let error = MessageError("this port speaks TLS: use https:// in the proxy's URL")
            LocalResponse(error).write(to: &channel.output, answering: nil)
            return false
        }
        guard let tls = try? TLSSession(serving: context, scope: [0]) else { return false }
        do {
            channel.start(tls)
            try await channel.wait { channel.wantsCertificate || tls.isEstablished }
            if channel.wantsCertificate {
                let leaf = try await worker.leaf(for: ownName(askedAs: tls.serverName))
                channel.present(leaf.certificate, issuers: leaf.issuers, key: leaf.key)
            }
            try await channel.wait { tls.isEstablished }
            try refuseDistrusted(in: tls.clientPath)
            session.isEncrypted = true
            session.certificateNames = (tls.peerCertificate?.alternativeNames ?? []).map {
                $0.contains("://") ? $0 : $0.lowercased()
            }
            let (near, far) = try Channel.pair(on: worker.loop)
            session.hold(far)
            let relay = ByteRelay(channel, near, idleTimeout: worker.limits.idleTimeout)
            // Whatever serves `far` has time-outs of its own, which may be longer, and can say why it ends.
            relay.mayIdle = { !far.isClosed }
            channel = far
            return true
        } catch {
            throw .refused(
                .fault(
                    .tlsError, detail: "the TLS handshake on \(bound.listener.address) failed: \(error)"))
        }
    }

    private func refuseDistrusted(in path: [Certificate]) throws(Problem) {
        let keys = bound.listener.tls?.distrustedKeys ?? []
        guard let distrusted = path.first(where: { keys.contains($0.pin) }) else { return }
        throw Problem(
            "a TRUSTED CERTIFICATE block in `client_anchors` rules out \(distrusted.subject.quoted) for TLS clients"
        )
    }

    /// The name to put in the listener's certificate.
    private func ownName(askedAs serverName: String?) -> HostName {
        let names = bound.listener.tls?.names ?? []
        let local = channel.socket.localAddress?.ip ?? .loopback
        let asked = serverName.flatMap { try? HostName(parsing: $0) }
        if let asked, names.contains(asked) || (asked.text == "localhost" && local.isLoopback) {
            return asked
        }
        return names.first { $0.address != nil } ?? HostName(local)
    }

    private func dispatch() async throws(Rejection) -> Bool {
        switch bound.listener.kind {
        case .proxy: HTTP1Caller.serve(channel, in: session, waiting: worker.limits.headerTimeout)
        case .socks: return try await speakSOCKS()
        case .transparent: return try await findTransparentDestination()
        case .tunnel(let endpoint): await relay(to: endpoint)
        case .http(let endpoint):
            session.routingMode = .baseURL(endpoint)
            HTTP1Caller.serve(channel, in: session, waiting: worker.limits.headerTimeout)
        }
        return true
    }

    /// A `tunnel` listener, whose every connection goes to one place.
    private func relay(to endpoint: Endpoint) async {
        var record = session.beginRecord(ofTunnelTo: endpoint)
        do {
            let caller = try await session.admit(nil, going: endpoint)
            record.caller = caller?.name
            try session.countRequest(by: caller)
            let destination = Destination(endpoint, asker: .caller(caller?.name), handling: .bytes)
            session.reportIfUnlisted(destination)
            // Its turn is never cancelled: a caller may send all of its bytes and half-close while it waits.
            let link = try await session.dial(for: channel, notingIn: &record) {
                requester async throws(Refusal) in
                try await worker.upstream.link(to: destination, for: requester, turn: Turn())
            }
            Relay(link, to: destination, as: nil, in: session, continuing: record).join(channel)
        } catch {
            session.refuseTunnel(error, ending: record)
            channel.reset()
        }
    }

    private func speakSOCKS() async throws(Rejection) -> Bool {
        guard let offered = try await read(SOCKS.methods) else { return false }
        let wantsPassword = worker.upstream.configuration.callers.hasPasswords
        let preferred: [SOCKS.Method] = wantsPassword ? [.password, .open] : [.open, .password]
        let method = preferred.first(where: offered.contains) ?? .unacceptable
        channel.write(method.message)
        guard method != .unacceptable else { return false }
        if method == .password {
            let refusal = SOCKS.loginReply(isAccepted: false)
            guard let login = try await read(SOCKS.login, orReply: { _ in refusal }) else { return false }
            do { _ = try await session.admit(login, going: nil) } catch {
                channel.write(refusal)
                throw .refused(error)
            }
            session.login = login
            channel.write(SOCKS.loginReply(isAccepted: true))
        }
        guard let request = try await read(SOCKS.request, orReply: { SOCKS.Reply(toMalformed: $0).message })
        else { return false }
        guard let endpoint = request else {
            channel.write(SOCKS.Reply.unsupportedCommand.message)
            return false
        }
        await Tunnel(channel, to: endpoint, replyingBy: .socks, in: session).open()
        return true
    }

    /// The port that a transparent caller chose. Nil if that is the listener's own.
    private var chosenPort: UInt16? {
        let local = channel.socket.localAddress
        if let balancedPort { return balancedPort == local?.port || balancedPort == 0 ? nil : balancedPort }
        return channel.socket.originalDestination.flatMap { $0 == local ? nil : $0.port }
    }

    /// The caller believes that it has reached the origin. Only the port is taken from the address it chose.
    private func findTransparentDestination() async throws(Rejection) -> Bool {
        let port = chosenPort
        guard await channel.hasInput() else { return false }
        guard channel.input.bytes.first == Hello.firstByte else {
            session.routingMode = .transparent(port: port)
            HTTP1Caller.serve(channel, in: session, waiting: worker.limits.headerTimeout)
            return true
        }
        let hello = await channel.hello(from: .client)
        do { try worker.upstream.services.loopGuard.checkHello(withRandom: hello?.random ?? [0]) } catch {
            channel.write(Alert.accessDenied.record)
            throw .refused(error)
        }
        guard let host = hello?.serverName.flatMap({ try? HostName(parsing: $0) }) else {
            channel.write(Alert.unrecognizedName.record)
            var violation = Violation(
                kind: .denied, action: .blocked,
                detail: "A TLS connection to the transparent listener named no host in its SNI.")
            violation.fix = "have the caller connect by name, or give it a `tunnel` listener"
            throw .refused(.violation(violation))
        }
        await Tunnel(channel, to: Endpoint(host: host, port: port ?? 443), replyingBy: .none, in: session)
            .open()
        return true
    }

    /// `reply` makes what the caller is told if its message is malformed.
    private func read<Message>(
        _ parse: (Bytes) throws(MessageError) -> (Message, length: Int)?,
        orReply reply: (Bytes) -> [UInt8]? = { _ in nil }
    ) async throws(Rejection) -> Message? {
        do { return try await channel.read(parse) } catch {
            if let message = reply(channel.input.bytes) { channel.write(message) }
            throw .malformed(error)
        }
    }

    private func finish() { channel.finish(timeout: worker.limits.headerTimeout) }
}
