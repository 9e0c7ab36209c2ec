import Addresses
import CLinux
import Glibc
import Support

/// A non-blocking TCP socket. Whoever holds it closes it.
package struct Socket: Sendable {
    package enum Transfer {
        case moved(Int)
        case wouldBlock
        case failed(SystemError)
    }

    private static let kind = Int32(SOCK_STREAM.rawValue | SOCK_NONBLOCK.rawValue | SOCK_CLOEXEC.rawValue)

    package let descriptor: Int32

    package init(descriptor: Int32) { self.descriptor = descriptor }

    private init(for ip: IPAddress) throws(SystemError) {
        descriptor = socket(ip.isV4 ? AF_INET : AF_INET6, Self.kind, 0)
        guard descriptor >= 0 else { throw .last }
        // Accepted sockets inherit these. Keep-alive finds peers that left without a word.
        set(TCP_NODELAY, at: Int32(IPPROTO_TCP), to: 1)
        set(SO_KEEPALIVE, at: SOL_SOCKET, to: 1)
        set(TCP_KEEPIDLE, at: Int32(IPPROTO_TCP), to: 60)
        set(TCP_KEEPINTVL, at: Int32(IPPROTO_TCP), to: 15)
    }

    package init(listeningOn address: SocketAddress) throws(SystemError) {
        try self.init(for: address.ip)
        set(SO_REUSEADDR, at: SOL_SOCKET, to: 1)
        guard address.withRaw({ bind(descriptor, $0, $1) }) == 0, listen(descriptor, 4096) == 0 else {
            throw closeAfterFailure()
        }
    }

    /// The attempt has ended when the socket turns writable; `pendingError` says how.
    package init(connectingTo address: SocketAddress, from source: IPAddress? = nil) throws(SystemError) {
        try self.init(for: address.ip)
        if let source {
            // Leaves the port to `connect`, which can use each one again for other destinations.
            let ipBindAddressNoPort = Int32(24)
            set(ipBindAddressNoPort, at: Int32(IPPROTO_IP), to: 1)
            guard SocketAddress(ip: source, port: 0).withRaw({ bind(descriptor, $0, $1) }) == 0 else {
                throw closeAfterFailure()
            }
        }
        guard address.withRaw({ connect(descriptor, $0, $1) }) == 0 || errno == EINPROGRESS else {
            throw closeAfterFailure()
        }
    }

    /// Holds a port without listening, so that it refuses connections and nothing else can take it.
    package init(reserving address: SocketAddress) throws(SystemError) {
        try self.init(for: address.ip)
        guard address.withRaw({ bind(descriptor, $0, $1) }) == 0 else { throw closeAfterFailure() }
    }

    /// Two sockets joined to each other, within this process.
    package static func pair() throws(SystemError) -> (Socket, Socket) {
        var ends: [Int32] = [-1, -1]
        guard socketpair(AF_UNIX, kind, 0, &ends) == 0 else { throw .last }
        return (Socket(descriptor: ends[0]), Socket(descriptor: ends[1]))
    }

    /// Whether the address is one of this machine's own. Nothing is sent to find out.
    package static func isLocal(_ ip: IPAddress) -> Bool {
        guard let trial = try? Socket(for: ip) else { return true }
        defer { trial.close() }
        return SocketAddress(ip: ip, port: 0).withRaw { bind(trial.descriptor, $0, $1) } == 0
    }

    /// Nil when nobody is waiting.
    package func accept() throws(SystemError) -> (socket: Socket, peer: SocketAddress)? {
        var accepted: Int32 = -1
        let peer = SocketAddress(filledBy: { accepted = linux_accept(descriptor, $0, $1) })
        if accepted >= 0, let peer { return (Socket(descriptor: accepted), peer) }
        guard [EMFILE, ENFILE, ENOBUFS, ENOMEM].contains(errno) else { return nil }
        throw .last
    }

    package var localAddress: SocketAddress? { SocketAddress(filledBy: { getsockname(descriptor, $0, $1) }) }

    /// Where a connection that netfilter redirected here was going.
    package var originalDestination: SocketAddress? {
        let level = localAddress?.ip.isV4 == false ? IPPROTO_IPV6 : IPPROTO_IP
        let soOriginalDestination = Int32(80)
        return SocketAddress(filledBy: { getsockopt(descriptor, Int32(level), soOriginalDestination, $0, $1) }
        )
    }

    /// Zero bytes means that the peer has finished sending.
    package func receive(into space: UnsafeMutableRawBufferPointer) -> Transfer {
        Self.transfer(recv(descriptor, space.baseAddress, space.count, 0))
    }

    package func send(_ bytes: Bytes) -> Transfer {
        Self.transfer(Glibc.send(descriptor, bytes.baseAddress, bytes.count, Int32(MSG_NOSIGNAL)))
    }

    package var pendingError: SystemError? {
        var code = Int32(0)
        var length = socklen_t(MemoryLayout<Int32>.size)
        getsockopt(descriptor, SOL_SOCKET, SO_ERROR, &code, &length)
        return code == 0 ? nil : SystemError(code)
    }

    /// Whether a read would find data, the end or an error.
    package var isReadable: Bool { isReady(for: POLLIN) }
    /// Whether the connection has been reset, or has been closed in both directions.
    package var isBroken: Bool { isReady(for: 0) }
    /// Whether the peer's FIN has arrived, even behind bytes that have not been read.
    package var hasPeerFinished: Bool { isReady(for: Int32(linux_peer_finished)) }

    /// How far the kernel has come in sending what was written.
    package var delivery: (acknowledgedBytes: UInt64, isComplete: Bool) {
        var acknowledgedBytes: UInt64 = 0
        var hasUndelivered: Int32 = 0
        linux_tcp_progress(descriptor, &acknowledgedBytes, &hasUndelivered)
        return (acknowledgedBytes, hasUndelivered == 0)
    }

    package func finishSending() { shutdown(descriptor, Int32(SHUT_WR)) }
    package func close() { Glibc.close(descriptor) }

    /// Makes `close`, or the end of the process, send a reset, which no peer can take for a normal end.
    package func resetOnClose(_ resets: Bool = true) {
        var abrupt = linger(l_onoff: resets ? 1 : 0, l_linger: 0)
        setsockopt(descriptor, SOL_SOCKET, SO_LINGER, &abrupt, socklen_t(MemoryLayout<linger>.size))
    }

    private func isReady(for events: Int32) -> Bool {
        var entry = pollfd(fd: descriptor, events: Int16(events), revents: 0)
        return poll(&entry, 1, 0) > 0
    }

    private func set(_ option: Int32, at level: Int32, to value: Int32) {
        var value = value
        setsockopt(descriptor, level, option, &value, socklen_t(MemoryLayout<Int32>.size))
    }

    private func closeAfterFailure() -> SystemError {
        defer { close() }
        return .last
    }

    private static func transfer(_ result: Int) -> Transfer {
        if result >= 0 { return .moved(result) }
        return errno == EAGAIN || errno == EINTR ? .wouldBlock : .failed(.last)
    }
}
