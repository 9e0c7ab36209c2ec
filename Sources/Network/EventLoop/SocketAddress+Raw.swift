import Addresses
import Glibc

extension SocketAddress {
    package init?(raw: UnsafePointer<sockaddr>) {
        let untyped = UnsafeRawPointer(raw)
        let (bytes, port): ([UInt8], UInt16)
        switch Int32(raw.pointee.sa_family) {
        case AF_INET:
            let address = untyped.loadUnaligned(as: sockaddr_in.self)
            bytes = withUnsafeBytes(of: address.sin_addr, Array.init)
            port = address.sin_port
        case AF_INET6:
            let address = untyped.loadUnaligned(as: sockaddr_in6.self)
            bytes = withUnsafeBytes(of: address.sin6_addr, Array.init)
            port = address.sin6_port
        default:
            return nil
        }
        guard let ip = IPAddress(bytes: bytes) else { return nil }
        self.init(ip: ip, port: UInt16(bigEndian: port))
    }

    init?(filledBy fill: (UnsafeMutablePointer<sockaddr>, UnsafeMutablePointer<socklen_t>) -> Void) {
        var storage = sockaddr_storage()
        var length = socklen_t(MemoryLayout<sockaddr_storage>.size)
        let filled = withUnsafeMutablePointer(to: &storage) {
            $0.withMemoryRebound(to: sockaddr.self, capacity: 1) { raw in
                fill(raw, &length)
                return SocketAddress(raw: raw)
            }
        }
        guard let filled else { return nil }
        self = filled
    }

    func withRaw(_ body: (UnsafePointer<sockaddr>, socklen_t) -> Int32) -> Int32 {
        func call<Raw>(_ address: Raw) -> Int32 {
            withUnsafePointer(to: address) {
                $0.withMemoryRebound(to: sockaddr.self, capacity: 1) {
                    body($0, socklen_t(MemoryLayout<Raw>.size))
                }
            }
        }
        if ip.isV4 {
            var address = sockaddr_in()
            address.sin_family = sa_family_t(AF_INET)
            address.sin_port = port.bigEndian
            withUnsafeMutableBytes(of: &address.sin_addr) { $0.copyBytes(from: ip.bytes) }
            return call(address)
        }
        var address = sockaddr_in6()
        address.sin6_family = sa_family_t(AF_INET6)
        address.sin6_port = port.bigEndian
        withUnsafeMutableBytes(of: &address.sin6_addr) { $0.copyBytes(from: ip.bytes) }
        return call(address)
    }
}
