import Addresses
import Glibc

extension IPAddress {
    /// The address from which this machine would reach this one. Nil without a route. Nothing is sent to find out.
    package var routeSource: IPAddress? {
        let trial = socket(isV4 ? AF_INET : AF_INET6, Int32(SOCK_DGRAM.rawValue | SOCK_CLOEXEC.rawValue), 0)
        guard trial >= 0 else { return nil }
        defer { close(trial) }
        guard SocketAddress(ip: self, port: 443).withRaw({ connect(trial, $0, $1) }) == 0 else { return nil }
        return SocketAddress(filledBy: { getsockname(trial, $0, $1) })?.ip
    }
}
