import Addresses
import Glibc
import Support

extension [UInt8] {
    /// Connects a blocking socket to the `sockaddr` that these bytes hold, runs `body`, and closes the
    /// socket. Each call on the socket times out after five seconds.
    func withConnection(_ type: __socket_type, _ body: (Descriptor) throws(SystemError) -> Void)
        throws(SystemError)
    {
        let family = withUnsafeBytes { $0.loadUnaligned(as: sa_family_t.self) }
        let number = socket(Int32(family), Int32(type.rawValue | SOCK_CLOEXEC.rawValue), 0)
        guard number >= 0 else { throw .last }
        defer { close(number) }
        var limit = timeval(tv_sec: 5, tv_usec: 0)
        for option in [SO_SNDTIMEO, SO_RCVTIMEO] {
            setsockopt(number, SOL_SOCKET, option, &limit, socklen_t(MemoryLayout<timeval>.size))
        }
        let status = withUnsafeBytes {
            connect(number, $0.baseAddress?.assumingMemoryBound(to: sockaddr.self), socklen_t($0.count))
        }
        do throws(SystemError) {
            guard status == 0 else { throw .last }
            try body(Descriptor(number))
        } catch {
            // A blocking socket reports its timeout with one of these two codes.
            throw [EAGAIN, EINPROGRESS].contains(error.code) ? SystemError(ETIMEDOUT) : error
        }
    }
}

extension Descriptor {
    /// Ends the output of a TCP socket, and returns once the peer has acknowledged all of it.
    func finishSending() throws(SystemError) {
        shutdown(number, Int32(SHUT_WR))
        // A server that closes without reading sends a reset, which this waits for. The wait is short,
        // because a server that has read everything may stay connected.
        try watchForError(during: .seconds(1))
        let deadline = ContinuousClock.now + .seconds(4)
        while try unacknowledgedBytes() > 0 {
            guard ContinuousClock.now < deadline else { throw SystemError(ETIMEDOUT) }
            usleep(10_000)
            try watchForError(during: .zero)
        }
    }

    /// Throws the socket's error, if one arrives within `span`. Returns early once both ends have closed.
    func watchForError(during span: Duration) throws(SystemError) {
        var entry = pollfd(fd: number, events: 0, revents: 0)
        poll(&entry, 1, Int32(clamping: span.wholeMilliseconds))
        var code: Int32 = 0
        var size = socklen_t(MemoryLayout<Int32>.size)
        guard getsockopt(number, SOL_SOCKET, SO_ERROR, &code, &size) == 0 else { throw .last }
        guard code == 0 else { throw SystemError(code) }
    }

    private func unacknowledgedBytes() throws(SystemError) -> Int32 {
        var count: Int32 = 0
        guard ioctl(number, UInt(TIOCOUTQ), &count) == 0 else { throw .last }
        return count
    }
}

extension SocketAddress {
    /// The bytes of the address as a `sockaddr_in` or `sockaddr_in6`.
    var rawBytes: [UInt8] {
        let family = withUnsafeBytes(of: sa_family_t(ip.isV4 ? AF_INET : AF_INET6)) { [UInt8]($0) }
        let head = family + [UInt8(port >> 8), UInt8(port & 0xFF)]
        if ip.isV4 {
            let padding = [UInt8](repeating: 0, count: 8)
            return head + ip.bytes + padding
        }
        let flowLabel = [UInt8](repeating: 0, count: 4)
        let scope = [UInt8](repeating: 0, count: 4)
        return head + flowLabel + ip.bytes + scope
    }
}
