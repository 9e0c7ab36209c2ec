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

    let length: Int
    /// Nil for the balancer's own connection, such as a health check.
    let source: SocketAddress?

    /// Nil until all of it is there.
    init?(_ bytes: Bytes) throws(MessageError) {
        let header: (length: Int, source: SocketAddress?)?
        if zip(bytes, Self.signature).allSatisfy(==) {
            header = try Self.binary(bytes)
        } else if zip(bytes, Self.prefix).allSatisfy(==) {
            header = try Self.text(bytes.first(Self.lineLimit))
        } else {
            throw Self.malformed
        }
        guard let header else { return nil }
        (length, source) = header
    }

    private static func text(_ bytes: Bytes) throws(MessageError) -> (Int, SocketAddress?)? {
        guard let end = bytes.firstIndex(of: 0x0A) else {
            guard bytes.count < lineLimit else { throw malformed }
            return nil
        }
        let words = bytes.first(end - 1).split(separator: 0x20, omittingEmptySubsequences: false).map {
            String(decoding: $0, as: UTF8.self)
        }
        guard bytes[end - 1] == 0x0D, words.count >= 2 else { throw malformed }
        if words[1] == "UNKNOWN" { return (end + 1, nil) }
        guard words.count == 6, ["TCP4", "TCP6"].contains(words[1]), let ip = IPAddress(words[2]),
            IPAddress(words[3]) != nil, let port = UInt16(digits: words[4]), UInt16(digits: words[5]) != nil
        else { throw malformed }
        return (end + 1, SocketAddress(ip: ip, port: port))
    }

    private static func binary(_ bytes: Bytes) throws(MessageError) -> (Int, SocketAddress?)? {
        guard bytes.count >= 16 else { return nil }
        let command = bytes[12]
        let family = bytes[13]
        let length = 16 + Int(bytes.port(at: 14))
        guard command == 0x20 || command == 0x21 else { throw malformed }
        guard bytes.count >= length else { return nil }
        guard command == 0x21, family != 0 else { return (length, nil) }
        let width = family == 0x11 ? 4 : 16
        guard family == 0x11 || family == 0x21, length >= 16 + 2 * width + 4,
            let ip = IPAddress(bytes: bytes.after(16).first(width))
        else { throw malformed }
        return (length, SocketAddress(ip: ip, port: bytes.port(at: 16 + 2 * width)))
    }
}

extension Bytes {
    /// Two bytes in network order.
    func port(at index: Int) -> UInt16 { UInt16(self[index]) << 8 | UInt16(self[index + 1]) }
}
