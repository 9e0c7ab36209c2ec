import Glibc
import Keychain
import Support

/// A stream socket that carries frames. One thread receives; any may send. It owns the descriptor, which
/// is closed only when nobody can be using it any more.
final class AgentConnection: Sendable {
    typealias Frame = (header: FrameHeader, body: Secret)

    /// How long a peer may take to accept a connection, or to read what is sent to it.
    static let usualTimeout = Duration.seconds(10)

    private let socket: Descriptor
    private let sending = Guarded(())

    /// A peer that reads nothing for `timeout` is disconnected.
    init(owning socket: Descriptor, timeout: Duration = usualTimeout) {
        self.socket = socket
        _ = fcntl(socket.number, F_SETFL, fcntl(socket.number, F_GETFL) & ~O_NONBLOCK)
        socket.limitSending(to: timeout)
    }

    deinit { close(socket.number) }

    /// Wakes the receiver, and makes every later send fail.
    func hangUp() { shutdown(socket.number, Int32(SHUT_RDWR)) }

    /// False if the peer has gone.
    @discardableResult
    func send(_ kind: FrameHeader.Kind, number: UInt32, body: Secret) -> Bool {
        let header = FrameHeader(kind: kind, number: number, bodySize: body.count).encoded
        let frame = Secret(capacity: header.count + body.count) { output in
            let start = output.update(fromContentsOf: header)
            return body.withBytes { output[start...].update(fromContentsOf: $0) }
        }
        return sending.withLock { _ in
            var offset = 0
            while offset < frame.count {
                let sent = frame.withBytes {
                    Glibc.send(socket.number, frame.start + offset, $0.count - offset, Int32(MSG_NOSIGNAL))
                }
                if sent > 0 {
                    offset += sent
                } else if errno != EINTR {
                    // Half a frame would garble whatever came next.
                    if errno != EPIPE { hangUp() }
                    return false
                }
            }
            return true
        }
    }

    /// Tells the peer why a request failed or, without a number, why the connection is being closed.
    func send(_ failure: KeychainError, number: UInt32 = FrameHeader.closingNumber) {
        send(.failure, number: number, body: failure.packed)
    }

    /// Waits for the next frame, whose body may have up to `limit` bytes. Nil when the peer has gone.
    func receive(limit: Int) throws(KeychainError) -> Frame? {
        guard let start = try? socket.read(upTo: FrameHeader.size), start.count == FrameHeader.size else {
            return nil
        }
        let header = try FrameHeader(decoding: start, limit: limit)
        guard let body = try? Secret(reading: socket, upTo: header.bodySize), body.count == header.bodySize
        else { return nil }
        return (header, body)
    }
}
