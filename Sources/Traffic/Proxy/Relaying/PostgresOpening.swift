import Support
import Upstream

/// Declines a PostgreSQL client's requests for encryption, after which it goes on in cleartext unless it
/// requires them. The server has been asked for TLS already, and would take another request for an error.
struct PostgresCallerOpening: OpeningFilter {
    private static let gssEncryptionRequest: [UInt8] = [0, 0, 0, 8, 0x04, 0xD2, 0x16, 0x30]

    /// Each is answered once, so that answers cannot pile up for a caller that does not read.
    private var unanswered = [PostgresStartTLS.request, Self.gssEncryptionRequest]

    mutating func step(for bytes: Bytes) -> OpeningStep {
        if let index = unanswered.firstIndex(where: { bytes.starts(with: $0) }) {
            return .answer([UInt8(ascii: "N")], length: unanswered.remove(at: index).count)
        }
        return unanswered.contains { $0.starts(with: bytes) } ? .wait : .finish
    }
}

/// Takes the `-PLUS` mechanisms out of a PostgreSQL server's offer. They bind a login to the TLS connection,
/// which is the gateway's, and libpq gives up if it is offered one in cleartext.
struct PostgresOriginOpening: OpeningFilter {
    private static let authentication = UInt8(ascii: "R")
    /// NegotiateProtocolVersion, the only message that may come before the offer.
    private static let versionNegotiation = UInt8(ascii: "v")
    /// How an authentication message that offers SASL mechanisms begins.
    private static let saslOffer: [UInt8] = [0, 0, 0, 10]
    /// A message's type, and then four bytes for the length of all but the type.
    private static let headerLength = 5
    private static let lengthLimit = 16 << 10

    func step(for bytes: Bytes) -> OpeningStep {
        guard let type = bytes.first else { return .wait }
        guard type == Self.authentication || type == Self.versionNegotiation else { return .finish }
        guard bytes.count >= Self.headerLength else { return .wait }
        let length = 1 + Int(UInt32(bigEndian: bytes.loadUnaligned(fromByteOffset: 1, as: UInt32.self)))
        guard (Self.headerLength...Self.lengthLimit).contains(length) else { return .finish }
        guard bytes.count >= length else { return .wait }
        guard type == Self.authentication else { return .forward(Array(bytes[..<length]), length: length) }

        let body = Array(bytes[Self.headerLength..<length])
        guard body.starts(with: Self.saslOffer) else { return .finish }
        let mechanisms = body.dropFirst(Self.saslOffer.count).split(separator: 0)
        let unbound = mechanisms.filter { !$0.suffix(5).elementsEqual("-PLUS".utf8) }
        return .forward(Self.offer(of: unbound), length: length)
    }

    /// A zero ends each name, and another ends the list.
    private static func offer(of mechanisms: [ArraySlice<UInt8>]) -> [UInt8] {
        let names: [UInt8] = mechanisms.flatMap { Array($0) + [0] }
        let body: [UInt8] = saslOffer + names + [0]
        let length: [UInt8] = withUnsafeBytes(of: UInt32(4 + body.count).bigEndian) { Array($0) }
        return [authentication] + length + body
    }
}
