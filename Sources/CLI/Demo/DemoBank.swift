import Addresses
import COpenSSL
import EventLoop
import HTTP
import PKI
import Support
import Synchronization
import TLS
import Upstream

/// A bank for the demo: a throwaway PKI, and TLS servers on loopback that require a client certificate.
final class DemoBank: Sendable {
    static let genuine = "api.bank.example"
    static let hijacked = "pay.bank.example"
    static let neglected = "old.bank.example"
    /// Two more hosts, whose pins are on trial. The second has moved to another CA.
    static let steadyPartner = "rates.partner.example"
    static let movedPartner = "kyc.partner.example"
    /// Two partners in trouble. The first is slow and fails now and then, and nothing listens for the second.
    static let shakyPartner = "fx.partner.example"
    static let downPartner = "ledger.partner.example"

    let root: Certificate
    /// The pins of the bank's issuing CA and of a backup key.
    let pins: [Pin]
    /// The client's certificate and key.
    let clientPEM: String
    /// Each host's endpoints, in order of preference.
    let origins: [(host: String, endpoints: [SocketAddress])]
    private let deadPort: DeadPort
    private let requests: RequestCounter

    var requestCount: Int { requests.count.load(ordering: .sequentiallyConsistent) }

    init(withPartners: Bool) throws {
        let root = try Holder("Demo Root CA", .authority(pathLength: nil), under: nil)
        let issuer = try Holder("Bank Issuing CA", .authority(pathLength: 0), under: root)
        let stranger = try Holder("Some Other CA", .authority(pathLength: 0), under: root)
        let clientAuthority = try Holder("Bank Client CA", .authority(pathLength: 0), under: nil)
        let client = try Holder("payments", .client, under: clientAuthority, remaining: .days(21))
        self.root = root.certificate
        pins = [issuer.certificate.pin, try PrivateKey(generating: .ec(bits: 256)).publicKey.pin]
        clientPEM =
            client.certificate.pem
            + printedText { PEM_write_bio_PrivateKey($0, client.key.pointer, nil, nil, 0, nil, nil) }

        let requests = RequestCounter()
        let deadPort = try DeadPort()
        var origins: [(host: String, endpoints: [SocketAddress])] = []
        func startOrigin(
            _ host: String, under authority: Holder, remaining: Duration, isShaky: Bool = false,
            standingInFor primaries: [SocketAddress] = []
        ) throws {
            let server = try Holder(
                host, .server([HostName(parsing: host)]), under: authority, remaining: remaining)
            let origin = Origin(
                server: server, issuer: authority.certificate, requests: requests, isShaky: isShaky,
                context: try .server(requiringClientsFrom: [clientAuthority.certificate]))
            origins.append((host, primaries + [try origin.listen()]))
        }
        try startOrigin(Self.genuine, under: issuer, remaining: .days(90))
        try startOrigin(Self.hijacked, under: stranger, remaining: .days(90))
        try startOrigin(Self.neglected, under: issuer, remaining: .days(-1))
        if withPartners {
            try startOrigin(
                Self.steadyPartner, under: issuer, remaining: .days(60), standingInFor: [deadPort.address])
            try startOrigin(Self.shakyPartner, under: issuer, remaining: .days(60), isShaky: true)
            origins.append((Self.downPartner, [deadPort.address]))
            try startOrigin(Self.movedPartner, under: stranger, remaining: .days(60))
        }
        self.requests = requests
        self.origins = origins
        self.deadPort = deadPort
    }
}

/// A port on loopback at which a server seems to have died.
private struct DeadPort: Sendable {
    private let socket: Socket
    let address: SocketAddress

    init() throws {
        socket = try Socket(reserving: SocketAddress(ip: .loopback, port: 0))
        guard let bound = socket.localAddress else { throw SystemError.last }
        address = bound
    }
}

private final class RequestCounter: Sendable {
    let count = Atomic(0)
}

/// A new key and its certificate, which is self-signed if there is no issuer.
private struct Holder: Sendable {
    let certificate: Certificate
    let key: PrivateKey

    init(
        _ name: String, _ role: CertificateDraft.Role, under issuer: Holder?, remaining: Duration = .days(365)
    ) throws {
        key = try PrivateKey(generating: .ec(bits: 256))
        let draft = CertificateDraft(
            commonName: name, role: role, key: key.publicKey,
            validity: (.now - .days(90))...(.now + remaining))
        certificate =
            if let issuer {
                try draft.signed(
                    by: Identity(certificate: issuer.certificate, issuers: [], signer: issuer.key))
            } else {
                try draft.selfSigned(with: key)
            }
    }
}

/// A TLS server that answers one request on each connection, and names the client's certificate in it.
private struct Origin: Sendable {
    let server: Holder
    let issuer: Certificate
    let requests: RequestCounter
    /// Whether it takes up to half a second, and fails one request in five.
    let isShaky: Bool
    let context: TLSContext

    func listen() throws -> SocketAddress {
        let listener = try Socket(listeningOn: SocketAddress(ip: .loopback, port: 0))
        _ = try EventLoop.start(named: "origin") { loop throws(SystemError) in
            try Channel.accept(from: listener, on: loop) { try? await serve($0) }
        }
        guard let address = listener.localAddress else { throw SystemError.last }
        return address
    }

    private func serve(_ channel: Channel) async throws {
        defer { channel.finish(timeout: .seconds(10)) }
        channel.deadline = channel.loop.now + .minutes(1)
        let session = try TLSSession(serving: context, scope: [0])
        channel.start(session)
        try await channel.wait { channel.wantsCertificate || session.isEstablished }
        if channel.wantsCertificate {
            channel.present(server.certificate, issuers: [issuer], key: server.key)
        }
        let limits = MessageLimits(headBytes: 16384, fieldCount: 100)
        guard let head = try await channel.requestHead(limits: limits) else { return }
        requests.count.add(1, ordering: .sequentiallyConsistent)
        let client = session.peerCertificate?.subject ?? "nobody"
        let body = "The bank knows you as \(client). Your balance is 1,204.50.\n"
        var response = LocalResponse(status: 200, reason: "OK", body: body)
        await channel.loop.sleep(.milliseconds(Int.random(in: isShaky ? 120...500 : 10...40)))
        if isShaky, Int.random(in: 1...5) == 1 {
            response = LocalResponse(status: 503, reason: "Service Unavailable", body: "Try again later.\n")
        }
        response.write(to: &channel.output, answering: head.method)
    }
}
