import Addresses
import DNS
import EventLoop
import PKI
import Support
import TLS
import Trust

/// A gateway's listener with `tls`, and what to show it.
package struct GatewayRoute: Sendable {
    let endpoint: Endpoint
    let anchors: FollowedFiles<CertificatePool>
    package var identity: FollowedFiles<Identity>?
    package var login: ProxyLogin?

    package init(to endpoint: Endpoint, trusting authorityFile: FilePath) throws(Problem) {
        self.endpoint = endpoint
        anchors = try FollowedFiles([authorityFile]) { contents throws(Problem) in
            try CertificatePool(KeyFile(contents.flatMap(\.bytes), from: authorityFile), for: .server)
        }
    }
}

/// Makes verified connections to the gateway, on one loop.
final class GatewayDialer {
    private static let timeout = Duration.seconds(10)

    private let route: GatewayRoute
    private let loop: EventLoop
    private let resolver: Resolver
    private var context: TLSContext?

    init(_ route: GatewayRoute, on loop: EventLoop) {
        self.route = route
        self.loop = loop
        resolver = Resolver(on: loop, servers: [], hosts: nil, cacheLimit: 1)
    }

    /// Nothing is sent, not even a certificate, until the gateway's own has passed.
    func connect() async throws(Problem) -> Channel {
        let deadline = loop.now + Self.timeout
        let channel = try await dial(until: deadline)
        channel.deadline = deadline
        do {
            try await secure(channel)
            return channel
        } catch {
            channel.close()
            throw error as? Problem
                ?? Problem(
                    "the TLS handshake with the gateway at \(route.endpoint) failed: \(error)",
                    hint: Self.hint(afterFailedHandshake: error))
        }
    }

    /// A gateway that stalls or stops in the middle of a handshake says nothing about the port.
    private static func hint(afterFailedHandshake error: any Error) -> String {
        switch error as? ChannelEnd {
        case .tls: "name the port of a listener with `tls`"
        default:
            "see in the gateway's log whether it is stuck or restarting, and check that this port has `tls`"
        }
    }

    private func dial(until deadline: Moment) async throws(Problem) -> Channel {
        do {
            let found = try await resolver.addresses(of: route.endpoint.host, until: deadline)
            let addresses = found.map { SocketAddress(ip: $0, port: route.endpoint.port) }
            return try Channel(try await loop.dial(addresses, timeout: Self.timeout).socket, on: loop)
        } catch {
            let reason = (error as? ResolutionFailure)?.reason ?? "\((error as? DialFailure)?.cause ?? error)"
            throw Problem(
                "cannot reach the gateway at \(route.endpoint): \(reason)",
                hint: "check that it is running, and that a network policy lets this caller reach it")
        }
    }

    private func secure(_ channel: Channel) async throws {
        let offer = TLSOffer(
            minimumVersion: .tls13, requiresForwardSecrecy: true, allowsWeakSignatures: false,
            allowsRenegotiation: false)
        let context = try self.context ?? .client(offering: offer)
        self.context = context
        let session = try TLSSession(to: route.endpoint.host, using: context)
        channel.start(session)
        try await channel.wait { channel.wantsCertificate || channel.tls?.isEstablished == true }
        try await judge(session.peerChain)
        if channel.wantsCertificate { channel.present(route.identity?.currentOrLastGood) }
        try await channel.wait { channel.tls?.isEstablished == true }
    }

    private func judge(_ chain: [Certificate]) async throws(Problem) {
        try await WorkerPool.computing.run { [route] () throws(Problem) in
            let requirements = TrustRequirements(anchors: [try route.anchors.current()], revocation: .off)
            let outcome = evaluateOffline(
                Evidence(chain: chain), for: route.endpoint.host, against: requirements, at: .now)
            guard case .failure(let distrust) = outcome else { return }
            let hint =
                distrust.finding.kind == .hostnameMismatch
                ? "add \(route.endpoint.host) to the listener's `tls.names`"
                : "give --ca the gateway's current ca.pem"
            throw Problem(
                "the gateway at \(route.endpoint) is not trusted: \(distrust.finding.detail)", hint: hint)
        }
    }
}
