import Glibc
import Support

/// An IPv4 or IPv6 address. An IPv4-mapped IPv6 address is the IPv4 address that it maps, so no
/// spelling slips past a rule.
package struct IPAddress: Hashable, Sendable, JSONString {
    // Two halves, because a stored UInt128 needs 16-byte alignment. The compiler does not always give it that
    // in an unoptimised build, and the process then crashes.
    private let high: UInt64
    private let low: UInt64

    /// IPv4 is held in its mapped form, `::ffff:a.b.c.d`.
    var bits: UInt128 { UInt128(high) << 64 | UInt128(low) }

    init(bits: UInt128) {
        high = UInt64(truncatingIfNeeded: bits >> 64)
        low = UInt64(truncatingIfNeeded: bits)
    }

    /// Four or sixteen bytes in network order.
    package init?(bytes: some Collection<UInt8>) {
        guard bytes.count == 4 || bytes.count == 16 else { return nil }
        let mappedPrefix: UInt128 = bytes.count == 4 ? 0xFFFF : 0
        let bits: UInt128 = bytes.reduce(mappedPrefix) { $0 << 8 | UInt128($1) }
        self.init(bits: bits)
    }

    /// Dotted decimal, or IPv6 without brackets or a zone.
    package init?(_ text: some StringProtocol) {
        let isV6 = text.utf8.contains(UInt8(ascii: ":"))
        var bytes = [UInt8](repeating: 0, count: isV6 ? 16 : 4)
        guard !text.utf8.contains(0), inet_pton(isV6 ? AF_INET6 : AF_INET, String(text), &bytes) == 1
        else { return nil }
        self.init(bytes: bytes)
    }

    package static var loopback: IPAddress { IPAddress(bits: 0xFFFF_7F00_0001) }

    package var isV4: Bool { bits >> 32 == 0xFFFF }
    package var bytes: [UInt8] { withUnsafeBytes(of: bits.bigEndian) { Array($0.suffix(isV4 ? 4 : 16)) } }
    package var isLoopback: Bool { isV4 ? (bits >> 24) & 0xFF == 127 : bits == 1 }
    package var isUnspecified: Bool { bits == (isV4 ? 0xFFFF << 32 : 0) }

    package var description: String {
        var text = [CChar](repeating: 0, count: Int(INET6_ADDRSTRLEN))
        inet_ntop(isV4 ? AF_INET : AF_INET6, bytes, &text, socklen_t(text.count))
        return String(decoding: text.prefix { $0 != 0 }.map(UInt8.init(bitPattern:)), as: UTF8.self)
    }
}

/// An address and port that can be dialled or bound.
package struct SocketAddress: Hashable, Sendable, JSONString {
    package let ip: IPAddress
    package let port: UInt16

    package init(ip: IPAddress, port: UInt16) {
        self.ip = ip
        self.port = port
    }

    package var description: String { ip.isV4 ? "\(ip):\(port)" : "[\(ip)]:\(port)" }

    /// Writes `description`. For IPv4 it makes no string, since each line of the access log has two addresses.
    package func write(to output: inout ByteBuffer) {
        guard ip.isV4 else { return output.append(text: description) }
        for shift in stride(from: 24, through: 0, by: -8) {
            output.append(decimal: UInt64(truncatingIfNeeded: ip.bits) >> shift & 0xFF)
            if shift > 0 { output.append(".") }
        }
        output.append(":")
        output.append(decimal: UInt64(port))
    }
}
