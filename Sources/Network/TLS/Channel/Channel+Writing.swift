import EventLoop
import Glibc
import Support

/// From `output` to the socket.
extension Channel {
    /// False while so much is unsent that whoever feeds the channel should stop.
    package var isWritable: Bool { writing.isWritable }

    var hasBytesForSocket: Bool { handshake != .signing && (session?.hasBytesToSend ?? !output.isEmpty) }

    package func write(_ bytes: Bytes) {
        guard bytes.count >= TLSSession.recordSize else {
            output.append(bytes)
            return flushSoon()
        }
        // Whole records skip the queue, which saves copying them.
        if let session = tls, session.isEstablished, writing.stage != .failed {
            encryptOutput(in: session)
            encrypt(bytes, in: session)
        } else {
            output.append(bytes)
        }
        // Sent straight after this event, while the bytes are still in the processor's cache.
        loop.afterEvent(self)
    }

    func encryptOutput(in session: TLSSession) {
        encrypt(output.bytes, in: session)
        output.removeAll()
    }

    /// Sends what the socket takes, and tells the delegate if that has failed or changed `isWritable`.
    func flushAndReport() {
        let hadFailed = writing.stage == .failed
        let unsent = flush()
        output.release()
        if writing.stage == .failed, !hadFailed { delegate?.outputFailed() }
        if writing.noteUnsent(unsent) { delegate?.writabilityChanged(isWritable) }
    }

    private func encrypt(_ bytes: Bytes, in session: TLSSession) {
        if !session.encrypt(bytes) { reading.finish(with: .tls(.other("cannot encrypt"))) }
    }

    /// Returns how much is still unsent.
    private func flush() -> Int {
        guard let session else {
            send(&output)
            return output.count
        }
        if !output.isEmpty, session.isEstablished { encryptOutput(in: session) }
        guard !session.holdsTicket else { return 0 }
        send(&session.buffers.pointee.outgoing)
        return output.count + session.buffers.pointee.outgoing.count
    }

    private func send(_ queue: inout ByteBuffer) {
        if !queue.isEmpty, writing.stage != .failed {
            switch socket.send(queue.bytes) {
            case .wouldBlock:
                break
            case .failed(let error):
                writing.fail()
                // The kernel reports a reset only once. EPIPE means that the peer's FIN came before it.
                if error.code != EPIPE { reading.noteReset() }
            case .moved(let count):
                queue.removeFirst(count)
                lastProgress = loop.now
            }
        }
        if writing.stage == .failed { queue.removeAll() }
        queue.release()
    }
}
