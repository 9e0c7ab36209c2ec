import EventLoop
import PKI
import Support

/// The handshake, and decryption.
extension Channel {
    /// Nil on a plain channel, and while a signature is being made.
    package var tls: TLSSession? { handshake == .signing ? nil : session }

    /// Whether the handshake is paused until `present` is called.
    package var wantsCertificate: Bool { handshake == .awaitingCertificate }

    /// What was written before goes out in the clear; what has been gathered is the peer's first flight.
    package func start(_ session: TLSSession) {
        session.buffers.pointee.outgoing.append(output.bytes)
        output.removeAll()
        self.session = session
        let gathered = exchange(&input, with: ByteBuffer())
        decrypt(gathered.bytes, in: session, then: buffer)
        offerInputAgain()
    }

    /// Answers an origin's request for a client certificate.
    package func present(_ identity: Identity?) {
        tls?.choose(identity)
        continueHandshake()
    }

    /// Answers a caller's hello.
    package func present(_ certificate: Certificate, issuers: [Certificate], key: PrivateKey) {
        tls?.choose(certificate, issuers: issuers, key: key)
        continueHandshake()
    }

    /// `use` gets the plain bytes, unless the step has to run on a worker thread, which buffers them.
    func decrypt(_ bytes: Bytes, in session: TLSSession, then use: (Bytes) -> Void) {
        guard !session.mayBlock else { return decryptOffLoop(Array(bytes), in: session) }
        note(session.process(bytes, into: &loop.decrypted))
        let plain = loop.decrypted.bytes
        loop.decrypted.removeAll()
        use(plain)
    }

    private func continueHandshake() {
        guard let session = tls, isOpen else { return }
        handshake = .unblocked
        // Buffered, so that nothing reaches the delegate from inside this call.
        decrypt(.empty, in: session, then: buffer)
        offerInputAgain()
    }

    private func decryptOffLoop(_ bytes: [UInt8], in session: TLSSession) {
        handshake = .signing
        // The worker has the session to itself for as long as the handshake is `signing`.
        nonisolated(unsafe) let session = session
        loop.spawn { [self] in
            let (status, plain) = await WorkerPool.waiting.run {
                var plain = ByteBuffer()
                let status = bytes.withUnsafeBytes { session.process($0, into: &plain) }
                return (status, Array(plain.bytes))
            }
            handshake = .unblocked
            note(status)
            plain.withUnsafeBytes(buffer)
            offerInputAgain()
        }
    }

    private func note(_ status: TLSSession.Status) {
        switch status {
        case .open: break
        case .wantsCertificate: handshake = .awaitingCertificate
        case .closedByPeer: reading.finish(with: .finished)
        case .failed(let failure): reading.finish(with: .tls(failure))
        }
    }
}
