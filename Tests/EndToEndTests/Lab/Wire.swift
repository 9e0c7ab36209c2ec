import COpenSSL
import Foundation
import PKI
import Support

/// A client connection that sends exactly the bytes it is given. Text is Latin-1: a character a byte.
final class Wire {
    private let socket: LabSocket
    private var tls: OpaquePointer?
    private var unread: ArraySlice<UInt8> = []
    /// Whether the peer closed as a whole message may end: by close_notify, or without TLS by FIN.
    private(set) var endedCleanly = false
    private(set) var wasReset = false

    init(port: UInt16, on host: String = "127.0.0.1", from source: String? = nil) throws {
        socket = try LabSocket(SOCK_STREAM, for: Lab.loopback(host))
        if let source { try socket.bindAnyPort(on: Lab.loopback(source)) }
        for option in [SO_RCVTIMEO, SO_SNDTIMEO] { socket.set(option, to: timeval(tv_sec: 45, tv_usec: 0)) }
        socket.set(TCP_NODELAY, level: Int32(IPPROTO_TCP), to: Int32(1))
        try socket.connect(to: Lab.loopback(host), port: port)
    }

    deinit { SSL_free(tls) }

    /// Shakes hands, and checks the peer's chain, though not its name, against `anchors`.
    func startTLS(serverName: String?, anchors: FilePath) throws {
        let context = SSL_CTX_new(TLS_client_method())
        defer { SSL_CTX_free(context) }
        SSL_CTX_load_verify_file(context, anchors.text)
        SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nil)
        tls = SSL_new(context)
        SSL_set_fd(tls, socket.descriptor)
        serverName?.withCString {
            _ = SSL_ctrl(tls, SSL_CTRL_SET_TLSEXT_HOSTNAME, 0, UnsafeMutableRawPointer(mutating: $0))
        }
        ERR_clear_error()
        guard SSL_connect(tls) == 1 else {
            throw Problem("the handshake failed: \(OpenSSLError.drainQueue())")
        }
    }

    /// As the peer served it.
    var peerChain: [Certificate] {
        let stack = SSL_get_peer_cert_chain(tls)
        return (0..<max(0, OPENSSL_sk_num(stack))).map {
            Certificate(retaining: OpaquePointer(OPENSSL_sk_value(stack, $0)))
        }
    }

    func send(_ text: String) throws { try send(bytes: text.unicodeScalars.map { UInt8($0.value) }) }

    func send(bytes: [UInt8]) throws {
        guard let tls else { return try Descriptor(socket.descriptor).write(bytes) }
        guard SSL_write(tls, bytes, Int32(bytes.count)) == bytes.count else { throw SystemError.last }
    }

    /// Whether the peer takes in enough within that time for more to be sent.
    func hasRoom(withinSeconds seconds: Int32) -> Bool {
        var wanted = pollfd(fd: socket.descriptor, events: Int16(POLLOUT), revents: 0)
        return poll(&wanted, 1, seconds * 1000) == 1
    }

    func finishSending() {
        if let tls { SSL_shutdown(tls) } else { shutdown(socket.descriptor, Int32(SHUT_WR)) }
    }

    func resetOnClose() { socket.set(SO_LINGER, to: linger(l_onoff: 1, l_linger: 0)) }

    /// Whatever comes next, at most `limit` bytes; nothing once the connection has ended.
    func receive(upTo limit: Int = 1 << 16) throws -> [UInt8] {
        if unread.isEmpty { unread = try receiveBlock() }
        defer { unread = unread.dropFirst(limit) }
        return Array(unread.prefix(limit))
    }

    func read(count: Int) throws -> String {
        var bytes: [UInt8] = []
        while bytes.count < count {
            let more = try receive(upTo: count - bytes.count)
            guard !more.isEmpty else { throw Cut(after: Self.text(bytes)) }
            bytes += more
        }
        return Self.text(bytes)
    }

    /// Without its CRLF.
    func readLine() throws -> String {
        var bytes: [UInt8] = []
        // Comparing `suffix(2)` with an array would walk the whole line again for each byte.
        while !bytes.reversed().starts(with: [10, 13]) {
            guard let byte = try receive(upTo: 1).first else { throw Cut(after: Self.text(bytes)) }
            bytes.append(byte)
        }
        return Self.text(bytes.dropLast(2))
    }

    func readToEnd() throws -> String {
        var bytes: [UInt8] = []
        while case let more = try receive(), !more.isEmpty { bytes += more }
        return Self.text(bytes)
    }

    /// The connection ended in the middle of something.
    struct Cut: Error {
        let after: String
    }

    private func receiveBlock() throws -> ArraySlice<UInt8> {
        var block = [UInt8](repeating: 0, count: 1 << 16)
        ERR_clear_error()
        errno = 0
        let count =
            tls.map { Int(SSL_read($0, &block, Int32(block.count))) }
            ?? recv(socket.descriptor, &block, block.count, 0)
        if count > 0 { return block[..<count] }
        if errno == EINTR { return try receiveBlock() }
        guard errno != EAGAIN else { throw Problem("gave up waiting for the peer to send or close") }
        wasReset = errno == ECONNRESET
        endedCleanly = tls.map { SSL_get_error($0, Int32(count)) == SSL_ERROR_ZERO_RETURN } ?? (count == 0)
        return []
    }

    private static func text(_ bytes: [UInt8]) -> String { String(bytes: bytes, encoding: .isoLatin1) ?? "" }
}
