import Addresses
import PKI
import Support
import TestSupport
import Testing

@testable import TLS

/// A client and a server that pass their bytes to each other in memory.
private final class BackToBack {
    let client: TLSSession
    let server: TLSSession
    private(set) var clientStatus = TLSSession.Status.open
    private(set) var serverStatus = TLSSession.Status.open
    private var heardByServer = ByteBuffer()
    private var heardByClient = ByteBuffer()
    private let served: Issued

    init(
        serving served: Issued, using context: TLSContext, scope: [UInt8] = [1],
        resuming ticket: SessionTicket? = nil,
        offering protocols: ApplicationProtocols = .http2AndHTTP1
    ) throws {
        let offer = TLSOffer(
            minimumVersion: .tls12, requiresForwardSecrecy: true, allowsWeakSignatures: false,
            allowsRenegotiation: false)
        self.served = served
        client = try TLSSession(
            to: HostName(parsing: "a.test"), using: .client(offering: offer), speaking: protocols,
            resuming: ticket)
        server = try TLSSession(serving: context, scope: scope, speaking: .http2AndHTTP1)
    }

    var serverHeard: [UInt8] { Array(heardByServer.bytes) }

    static func take(from session: TLSSession) -> [UInt8] {
        defer { session.buffers.pointee.outgoing.removeAll() }
        return Array(session.buffers.pointee.outgoing.bytes)
    }

    func deliverToServer(_ bytes: [UInt8]) {
        serverStatus = bytes.withUnsafeBytes { server.process($0, into: &heardByServer) }
    }

    /// Goes back and forth until neither side has anything to say.
    func run() {
        for _ in 0..<5 {
            clientStatus = Self.take(from: server).withUnsafeBytes {
                client.process($0, into: &heardByClient)
            }
            deliverToServer(Self.take(from: client))
            if case .wantsCertificate = serverStatus {
                server.choose(served.certificate, issuers: served.issuers, key: served.key)
                deliverToServer([])
            }
        }
    }
}

private struct FailingSigner: Signer {
    let publicKey: PublicKey

    func sign(_ message: [UInt8], using scheme: SignatureScheme) throws(Problem) -> [UInt8] {
        throw Problem("the token is gone")
    }
}

@Suite struct TLSSessionTests {
    private let root: Issued
    private let served: Issued

    init() throws {
        root = try Issued.root("Root")
        served = try root.server("a.test")
    }

    private func established() throws -> BackToBack {
        let pair = try BackToBack(serving: served, using: .server())
        pair.run()
        return pair
    }

    @Test(arguments: [ApplicationProtocols.unnamed, .http1, .http2AndHTTP1])
    func aHandshakeShowsTheNameTheChainAndTheProtocol(offered: ApplicationProtocols) throws {
        let pair = try BackToBack(serving: served, using: .server(), offering: offered)
        pair.run()
        #expect(pair.client.isEstablished)
        #expect(pair.server.serverName == "a.test")
        #expect(pair.client.peerChain == [served.certificate, root.certificate])
        #expect(pair.client.speaksHTTP2 == (offered == .http2AndHTTP1))
    }

    @Test(arguments: 1...5 as ClosedRange<UInt64>) func dataArrivesHoweverItsRecordsAreSplit(seed: UInt64)
        throws
    {
        var random = SeededGenerator(seed: seed)
        let pair = try established()
        let message = (0..<50_000).map { UInt8(truncatingIfNeeded: $0 &* 31) }
        #expect(message.withUnsafeBytes(pair.client.encrypt))
        var rest = BackToBack.take(from: pair.client)[...]
        while !rest.isEmpty {
            let count = Int.random(in: 1...9000, using: &random)
            pair.deliverToServer(Array(rest.prefix(count)))
            rest = rest.dropFirst(count)
        }
        #expect(pair.serverHeard == message)
    }

    @Test(arguments: [
        "220 a", "HTTP/1.1 400 Bad Request\r\n\r\n", "GET / HTTP/1.1\r\n", "CONNECT a.test:443",
    ])
    func cleartextInPlaceOfAHelloFailsAtOnce(text: String) throws {
        let pair = try BackToBack(serving: served, using: .server())
        for session in [pair.client, pair.server] {
            var plain = ByteBuffer()
            #expect("\(session.process(.empty, into: &plain))" == "open")
            let status = Array(text.utf8).withUnsafeBytes { session.process($0, into: &plain) }
            #expect("\(status)" == "failed(\(TLSFailure.notTLS))")
        }
    }

    @Test func aChangedRecordIsAFailureAndCloseNotifyIsAnEnd() throws {
        let changed = try established()
        #expect([1, 2, 3 as UInt8].withUnsafeBytes(changed.client.encrypt))
        var record = BackToBack.take(from: changed.client)
        record[record.count - 1] ^= 1
        changed.deliverToServer(record)
        #expect("\(changed.serverStatus)".hasPrefix("failed"))
        #expect(changed.serverHeard.isEmpty)

        let closed = try established()
        closed.client.sendCloseNotify()
        closed.run()
        #expect("\(closed.serverStatus)" == "closedByPeer")
    }

    @Test(arguments: [KeyAlgorithm.ec(bits: 256), .rsa(bits: 2048), .ed25519])
    func theClientPausesWithTheChainInHandBeforeItsKeySigns(algorithm: KeyAlgorithm) throws {
        let client = try root.issue("payments", as: .client, key: algorithm)
        let pair = try BackToBack(serving: served, using: .server(requiringClientsFrom: [root.certificate]))
        pair.run()
        #expect("\(pair.clientStatus)" == "wantsCertificate")
        #expect(pair.client.peerChain.first == served.certificate)
        #expect(pair.server.peerCertificate == nil)

        pair.client.choose(client.identity)
        #expect(pair.client.mayBlock)
        pair.run()
        #expect(pair.client.hasSigned)
        #expect(pair.server.peerCertificate == client.certificate)
    }

    @Test func aSignerThatFailsIsNamedAsTheCause() throws {
        let client = try root.issue("payments", as: .client)
        let pair = try BackToBack(serving: served, using: .server(requiringClientsFrom: [root.certificate]))
        pair.run()
        let signer = FailingSigner(publicKey: client.key.publicKey)
        pair.client.choose(Identity(certificate: client.certificate, issuers: [], signer: signer))
        pair.run()
        #expect("\(pair.clientStatus)".contains("the token is gone"))
        #expect(!pair.server.isEstablished)
    }

    @Test(arguments: [1, 2] as [UInt8]) func aTicketResumesOnlyInItsOwnScope(scope: UInt8) throws {
        let context = try TLSContext.server()
        let first = try BackToBack(serving: served, using: context, scope: [1])
        first.run()
        let second = try BackToBack(
            serving: served, using: context, scope: [scope], resuming: first.client.ticket)
        second.run()
        #expect(second.client.isEstablished)
        #expect(second.client.isResumed == (scope == 1))
    }

    @Test func aChainOverTheLimitFailsTheHandshake() throws {
        let pair = try BackToBack(serving: served, using: .server())
        pair.client.limitChain(toBytes: 300)
        pair.run()
        #expect("\(pair.clientStatus)".contains("limits.chain_bytes"))
    }
}
