import Addresses
import EventLoop
import Glibc
import Support

/// How a program reaches the gateway.
struct ProxyAccess {
    struct Login {
        let user: String
        let password: [UInt8]
    }

    let gateway: Endpoint
    let login: Login?
    /// The hosts that the user lets programs reach directly.
    let exemptions: [String] = ["no_proxy", "NO_PROXY"].compactMap(environmentVariable)
        .flatMap { $0.split { $0 == "," || $0.isWhitespace }.map(String.init) }.distinct

    var url: String {
        let userInfo = login.map { "\($0.user.percentEncoded):\($0.password.percentEncoded)@" }
        return "http://\(userInfo ?? "")\(gateway)"
    }

    /// gRPC cannot read a login that has an `@`, even escaped, and would then connect directly. Without the
    /// login it is refused instead.
    var grpcURL: String { url.contains("%40") ? "http://\(gateway)" : url }

    /// Fails if no gateway is listening. Left to themselves, some programs notice only at their first payment.
    func requireListening() throws(Problem) {
        var reason = "it has no address"
        for address in addresses() {
            guard let failure = Self.failure(connectingTo: address) else { return }
            reason = failure.description
        }
        throw Problem(
            "no gateway is listening on \(gateway): \(reason)",
            hint: "start one with `pingate serve`, or name yours with --config or --proxy")
    }

    /// The gateway's addresses according to the system's resolver, which is the one that the program will use.
    private func addresses() -> [SocketAddress] {
        if let address = gateway.socketAddress { return [address] }
        var list: UnsafeMutablePointer<addrinfo>?
        var hints = addrinfo()
        hints.ai_socktype = Int32(SOCK_STREAM.rawValue)
        guard getaddrinfo(gateway.host.text, String(gateway.port), &hints, &list) == 0, let list else {
            return []
        }
        defer { freeaddrinfo(list) }
        return sequence(first: list, next: \.pointee.ai_next).compactMap {
            SocketAddress(raw: $0.pointee.ai_addr)
        }
    }

    private static func failure(connectingTo address: SocketAddress) -> SystemError? {
        do {
            let socket = try Socket(connectingTo: address)
            defer { socket.close() }
            var wanted = pollfd(fd: socket.descriptor, events: Int16(POLLOUT), revents: 0)
            return poll(&wanted, 1, 5000) == 1 ? socket.pendingError : SystemError(ETIMEDOUT)
        } catch {
            return error
        }
    }
}
