import Addresses
import HTTP
import Support

/// What a load balancer says of a connection before passing it on, in version 1 or 2 of the PROXY protocol.
struct ProxyHeader: Equatable {
    private static let signature = Array("\r\n\r\n\0\r\nQUIT\n".utf8)
    private static let prefix = Array("PROXY ".utf8)
    private static let lineLimit = 107
    private static let malformed = MessageError(
        "the load balancer did not begin with a PROXY protocol header")

    /// Version 2's codes for no protocol, UDP and Unix sockets, whose addresses say nothing of a TCP caller.
    private static let otherFamilies: Set<UInt8> = [0x00, 0x12, 0x22, 0x31, 0x32]

    let length: Int
    /// Nil for the balancer's own connection, such as a health check.
    let source: SocketAddress?
    /// The port that the caller connected to. Nil where there is no source.
    let destinationPort: UInt16?

    /// Nil until all of it is there.
    init?(_ bytes: Bytes) throws(MessageError) {
        let header: ProxyHeader?
        if zip(bytes, Self.signature).allSatisfy(==) {
            header = try Self.binary(bytes)
        } else if zip(bytes, Self.prefix).allSatisfy(==) {
            header = try Self.text(bytes.first(Self.lineLimit))
        } else {
            throw Self.malformed
        }
        guard let header else { return nil }
        self = header
    }

    private init(length: Int, source: SocketAddress? = nil, destinationPort: UInt16? = nil) {
        self.length = length
        self.source = source
        self.destinationPort = destinationPort
    }

    private static func text(_ bytes: Bytes) throws(MessageError) -> ProxyHeader? {
        guard let end = bytes.firstIndex(of: 0x0A) else {
            guard bytes.count < lineLimit else { throw malformed }
            return nil
        }
        let words = bytes.first(end - 1).split(separator: 0x20, omittingEmptySubsequences: false).map {
            String(decoding: $0, as: UTF8.self)
        }
        guard bytes[end - 1] == 0x0D, words.count >= 2 else { throw malformed }
        if words[1] == "UNKNOWN" { return ProxyHeader(length: end + 1) }
        guard words.count == 6, ["TCP4", "TCP6"].contains(words[1]), let ip = IPAddress(words[2]),
            IPAddress(words[3]) != nil, let port = UInt16(digits: words[4]),
            let destinationPort = UInt16(digits: words[5])
        else { throw malformed }
        return ProxyHeader(
            length: end + 1, source: SocketAddress(ip: ip, port: port), destinationPort: destinationPort)
    }

    private static func binary(_ bytes: Bytes) throws(MessageError) -> ProxyHeader? {
        guard bytes.count >= 16 else { return nil }
        let command = bytes[12]
        let family = bytes[13]
        let length = 16 + Int(bytes.port(at: 14))
        guard command == 0x20 || command == 0x21 else { throw malformed }
        guard bytes.count >= length else { return nil }
        guard command == 0x21, !otherFamilies.contains(family) else { return ProxyHeader(length: length) }
        let width = family == 0x11 ? 4 : 16
        guard family == 0x11 || family == 0x21, length >= 16 + 2 * width + 4,
            let ip = IPAddress(bytes: bytes.after(16).first(width))
        else { throw malformed }
        let ports = 16 + 2 * width
        return ProxyHeader(
            length: length, source: SocketAddress(ip: ip, port: bytes.port(at: ports)),
            destinationPort: bytes.port(at: ports + 2))
    }
}

extension Bytes {
    /// Two bytes in network order.
    func port(at index: Int) -> UInt16 { UInt16(self[index]) << 8 | UInt16(self[index + 1]) }
}
