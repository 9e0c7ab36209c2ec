import COpenSSL
import Support

/// The two ends of a session's BIO. OpenSSL reads borrowed bytes and writes into a queue, so it never
/// touches a socket and a write never has to be repeated.
struct SessionBuffers: ~Copyable {
    var incoming = Bytes.empty
    var outgoing = ByteBuffer()
    /// The session that these belong to, which is how OpenSSL's callbacks find it.
    var session: Unmanaged<TLSSession>?

    static func makeBIO(over buffers: UnsafeMutablePointer<SessionBuffers>) -> OpaquePointer? {
        guard let method, let bio = BIO_new(method) else { return nil }
        BIO_set_data(bio, buffers)
        BIO_set_init(bio, 1)
        return bio
    }

    static func of(_ bio: OpaquePointer?) -> UnsafeMutablePointer<SessionBuffers> {
        BIO_get_data(bio).assumingMemoryBound(to: SessionBuffers.self)
    }

    private nonisolated(unsafe) static let method: OpaquePointer? = {
        guard let method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "wire") else {
            return nil
        }
        BIO_meth_set_read(method) { bio, space, capacity in
            let buffers = SessionBuffers.of(bio)
            let taken = buffers.pointee.incoming.first(Int(capacity))
            shim_set_retry_read(bio, taken.isEmpty ? 1 : 0)
            guard !taken.isEmpty else { return -1 }
            UnsafeMutableRawBufferPointer(start: space, count: taken.count).copyMemory(from: taken)
            buffers.pointee.incoming = buffers.pointee.incoming.after(taken.count)
            return Int32(taken.count)
        }
        BIO_meth_set_write(method) { bio, bytes, count in
            SessionBuffers.of(bio).pointee.outgoing.append(Bytes(start: bytes, count: Int(count)))
            return count
        }
        BIO_meth_set_ctrl(method) { _, command, _, _ in command == BIO_CTRL_FLUSH ? 1 : 0 }
        return method
    }()
}
