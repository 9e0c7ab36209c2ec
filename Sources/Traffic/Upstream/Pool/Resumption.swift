import Addresses
import EventLoop
import PKI
import Support
import TLS
import Trust

/// A ticket, with what the origin showed in the handshake that began its session. Every visited host keeps one.
struct Resumption {
    /// So that an origin has to show its certificates again now and then.
    private static let lifetime = Duration.hours(1)

    let ticket: SessionTicket
    /// The endpoint that gave it. No other is offered it, so each shows its own certificates.
    let target: Endpoint
    /// When the origin showed them.
    let since: Moment
    private let standing: ChainStanding
    private let holdsUntil: Timestamp
    private let chain: [StoredCertificate]
    private let stapledResponse: [UInt8]?
    private let handshakeTimestamps: [UInt8]?

    init(_ ticket: SessionTicket, from target: Endpoint, after verification: OriginLink.Verification) {
        self.ticket = ticket
        self.target = target
        since = verification.since
        standing = verification.standing
        holdsUntil = verification.proof.holdsUntil
        chain = verification.evidence.chain.map(StoredCertificate.init)
        stapledResponse = verification.evidence.stapledResponse
        handshakeTimestamps = verification.evidence.handshakeTimestamps
    }

    var evidence: Evidence {
        Evidence(
            chain: chain.compactMap(\.certificate), stapledResponse: stapledResponse,
            handshakeTimestamps: handshakeTimestamps)
    }

    /// Once the verdict runs out, a full handshake may bring news, such as a fresh staple.
    func isUsable(at now: Moment) -> Bool {
        !standing.isWithdrawn && Timestamp.now < holdsUntil && now < since + Self.lifetime
    }
}
