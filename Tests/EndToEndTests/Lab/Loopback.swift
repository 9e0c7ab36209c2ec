import Addresses
import Foundation
import Support

/// A socket that is closed when the test lets go of it.
final class LabSocket: Sendable {
    let descriptor: Int32

    init(_ type: __socket_type, for ip: IPAddress) throws {
        descriptor = socket(ip.isV4 ? AF_INET : AF_INET6, Int32(type.rawValue | SOCK_CLOEXEC.rawValue), 0)
        guard descriptor >= 0 else { throw SystemError.last }
    }

    deinit { close(descriptor) }

    func set<Value: BitwiseCopyable>(_ option: Int32, level: Int32 = SOL_SOCKET, to value: Value) {
        withUnsafeBytes(of: value) {
            _ = setsockopt(descriptor, level, option, $0.baseAddress, socklen_t($0.count))
        }
    }

    /// Binds a port of the kernel's choosing, and returns it.
    @discardableResult
    func bindAnyPort(on ip: IPAddress) throws -> UInt16 {
        try call(bind, with: ip, port: 0)
        var bound = sockaddr()
        var length = socklen_t(MemoryLayout<sockaddr>.size)
        getsockname(descriptor, &bound, &length)
        return UInt16(UInt8(bitPattern: bound.sa_data.0)) << 8 | UInt16(UInt8(bitPattern: bound.sa_data.1))
    }

    /// Listens, with room for one connection that nobody will accept. Any after it go unanswered.
    func listenDeafly(on ip: IPAddress, port: UInt16) throws {
        set(SO_REUSEADDR, to: Int32(1))
        try call(bind, with: ip, port: port)
        listen(descriptor, 0)
    }

    func connect(to ip: IPAddress, port: UInt16) throws { try call(Glibc.connect, with: ip, port: port) }

    private func call(
        _ function: (Int32, UnsafePointer<sockaddr>?, socklen_t) -> Int32, with ip: IPAddress, port: UInt16
    ) throws {
        let family = withUnsafeBytes(of: sa_family_t(ip.isV4 ? AF_INET : AF_INET6)) { Array($0) }
        let padding = [UInt8](repeating: 0, count: 4)
        let rest = ip.isV4 ? ip.bytes + padding + padding : padding + ip.bytes + padding
        let status = (family + [UInt8(port >> 8), UInt8(port & 0xFF)] + rest).withUnsafeBytes {
            function(descriptor, $0.baseAddress?.assumingMemoryBound(to: sockaddr.self), socklen_t($0.count))
        }
        guard status == 0 else { throw SystemError.last }
    }
}

/// Holds a TCP port bound but not listening. The kernel then gives it to nobody who asks for any free
/// port, while a server that names it and sets SO_REUSEADDR can listen there.
final class PortReservation {
    let port: UInt16
    private let socket: LabSocket

    init() throws {
        let everywhere = IPAddress(Lab.hasIPv6 ? "::" : "0.0.0.0")!
        socket = try LabSocket(SOCK_STREAM, for: everywhere)
        socket.set(SO_REUSEADDR, to: Int32(1))
        socket.set(IPV6_V6ONLY, level: Int32(IPPROTO_IPV6), to: Int32(0))
        port = try socket.bindAnyPort(on: everywhere)
    }
}

extension Lab {
    static let hasIPv6 =
        (try? LabSocket(SOCK_STREAM, for: loopback("::1")).bindAnyPort(on: loopback("::1"))) != nil

    /// A server that never speaks. With `isFull`, it does not even answer a SYN.
    func deafServer(on host: String = "127.0.0.1", port: UInt16, isFull: Bool) throws {
        try keep(LabSocket(SOCK_STREAM, for: Self.loopback(host))).listenDeafly(
            on: Self.loopback(host), port: port)
        if isFull { keep(try Wire(port: port, on: host)) }
    }

    /// Every address that the lab listens on, dials or hands out passes through here.
    static func loopback(_ text: String) throws -> IPAddress {
        guard let ip = IPAddress(text), ip.isLoopback else { throw Problem("\(text) is not on loopback") }
        return ip
    }
}
