// Sidecar is the caller's end of a listener with `tls`. `Sidecar` is a plain proxy on loopback for an unchanged
// application. `GatewayDialer` verifies the gateway and presents a certificate, `LoginFilter` adds a token or a
// password to each request, and `FollowedFiles` keeps all of those current. What a tunnel carries is not read.

import Addresses
import Dispatch
import EventLoop
import HTTP
import PKI
import Proxy
import Support
import TLS
import Upstream

/// Joins each connection on a loopback port to one with the gateway. It runs on a thread of its own.
package final class Sidecar: Sendable {
    package typealias Reporter = @Sendable (Problem) -> Void

    package let address: SocketAddress
    private let server: LoopBound<Server>

    /// With `requiredLogin`, only clients that give it are served. `report` hears why a connection failed.
    package init(
        listeningOn wanted: SocketAddress, to route: GatewayRoute, requiring requiredLogin: ProxyLogin? = nil,
        report: @escaping Reporter
    ) throws(Problem) {
        guard wanted.ip.isLoopback else {
            throw Problem(
                "\(wanted) is beyond loopback, where anyone could call as this application",
                hint: "listen on 127.0.0.1, which the containers of a pod share")
        }
        let listener: Socket
        do { listener = try Socket(listeningOn: wanted) } catch {
            throw Problem("cannot listen on \(wanted): \(error)", hint: "choose another port")
        }
        let loginDigest = try requiredLogin.map { login throws(Problem) in
            Array(try login.fieldValue().utf8).sha256
        }
        address = listener.localAddress ?? wanted
        server = try EventLoop.start(named: "sidecar") { loop throws(SystemError) in
            try Server(listener, on: loop, route: route, loginDigest: loginDigest, report: report)
        }
    }

    /// Makes one connection to the gateway, and throws what is wrong with it.
    package static func check(_ route: GatewayRoute) throws(Problem) {
        let loop: EventLoop
        do { loop = try EventLoop() } catch { throw Problem("cannot start an event loop: \(error)") }
        var failure: Problem?
        loop.run {
            do throws(Problem) { try await GatewayDialer(route, on: loop).connect().close() } catch {
                failure = error
            }
        }
        if let failure { throw failure }
    }

    /// Goes on serving until no connection is open, or the time is up. The application may be stopping too, and
    /// still have calls to make, so new connections are not refused meanwhile.
    package func drain(within timeout: Duration) {
        let idle = DispatchSemaphore(value: 0)
        server.post { $0.whenIdle { idle.signal() } }
        _ = idle.wait(timeout: .now() + .milliseconds(Int(timeout.wholeMilliseconds)))
    }
}

private final class Server {
    /// The gateway's own time-outs end idle connections. This only ends those that it has not been heard to.
    private static let idleTimeout = Duration.hours(24)
    private static let requestTimeout = Duration.minutes(1)

    private let route: GatewayRoute
    private let dialer: GatewayDialer
    private let loginDigest: [UInt8]?
    private let report: Sidecar.Reporter
    private var openConnections = 0
    private var onIdle: (() -> Void)?

    init(
        _ listener: Socket, on loop: EventLoop, route: GatewayRoute, loginDigest: [UInt8]?,
        report: @escaping Sidecar.Reporter
    )
        throws(SystemError)
    {
        self.route = route
        self.loginDigest = loginDigest
        self.report = report
        dialer = GatewayDialer(route, on: loop)
        try Channel.accept(from: listener, on: loop) { [self] in await serve($0) }
    }

    func whenIdle(_ done: @escaping () -> Void) {
        if openConnections == 0 { done() } else { onIdle = done }
    }

    private func serve(_ client: Channel) async {
        openConnections += 1
        client.onSent = { [self] in
            openConnections -= 1
            if openConnections == 0 { onIdle.take()?() }
        }
        client.deadline = client.loop.now + Self.requestTimeout
        let head: RequestHead
        do {
            // A probe that only connects never reaches the gateway.
            guard let first = try await firstHead(from: client) else { return client.close() }
            head = first
        } catch {
            return answer(
                LocalResponse(
                    status: error.status, reason: "Bad Request", body: "pingate sidecar: \(error.reason)\n"),
                on: client)
        }
        guard loginDigest == nil || head.proxyAuthorization.map({ Array($0).sha256 }) == loginDigest else {
            var challenge = LocalResponse(
                status: 407, reason: "caller-unknown", body: "pingate: send the password in HTTPS_PROXY.\n")
            challenge.fields = [("Proxy-Authenticate", "Basic realm=\"pingate\"")]
            return answer(challenge, on: client, to: head.method)
        }
        do throws(Problem) {
            let gateway = try await connect()
            join(client, to: gateway)
        } catch {
            report(error)
            let lines = ["pingate sidecar: \(error)", error.hint.map { "fix: \($0)" }].compactMap {
                $0?.printable
            }
            let body = lines.joined(separator: "\n") + "\n"
            answer(
                LocalResponse(status: 502, reason: "sidecar-failed", body: body), on: client, to: head.method)
        }
    }

    /// The head stays in the channel's input, to be relayed. Nil if the input or the time ends first.
    private func firstHead(from client: Channel) async throws(MessageError) -> RequestHead? {
        var scanner = SectionScanner()
        return try await client.read { bytes throws(MessageError) in
            guard bytes.first != Hello.firstByte else {
                throw MessageError("this port speaks plain HTTP: use http:// in the proxy's URL")
            }
            guard !bytes.isEmpty,
                let length = try scanner.length(in: bytes, limit: LoginFilter.limits.headBytes)
            else { return nil }
            return (try RequestHead(bytes.first(length), limits: LoginFilter.limits), 0)
        }
    }

    /// The token is read first, so that a missing one is named, and not taken for an unknown caller.
    private func connect() async throws(Problem) -> Channel {
        _ = try route.login?.fieldValue()
        return try await dialer.connect()
    }

    private func join(_ client: Channel, to gateway: Channel) {
        let relay = ByteRelay(client, gateway, idleTimeout: Self.idleTimeout)
        // If the token has gone by then, the request goes with an empty one, which the gateway refuses.
        let filter = LoginFilter { [route] in route.login.map { (try? $0.fieldValue()) ?? "Bearer" } }
        relay.filterOpenings(first: filter, second: nil)
        relay.onEnd = { [route, report] _, _, gatewayEnd in
            guard case .tls(let failure)? = gatewayEnd else { return }
            report(
                Problem(
                    "the gateway at \(route.endpoint) ended TLS: \(failure)",
                    hint: "a client certificate must be current, and lead to the listener's `client_anchors`")
            )
        }
    }

    private func answer(_ response: LocalResponse, on client: Channel, to method: RequestHead.Method? = nil) {
        response.write(to: &client.output, answering: method)
        client.finish(timeout: Self.requestTimeout)
    }
}
