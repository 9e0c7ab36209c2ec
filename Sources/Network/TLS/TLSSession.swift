import Addresses
import COpenSSL
import EventLoop
import PKI
import Support

/// One TLS connection as a machine from bytes to bytes. It has no socket.
package final class TLSSession {
    enum Status {
        case open
        /// Paused until `choose` is called.
        case wantsCertificate
        case closedByPeer
        case failed(TLSFailure)
    }

    /// Where the handshake is in choosing this side's certificate.
    private enum Choice {
        case unasked, asked, made
    }

    static let recordSize = 16384
    /// An origin may ask for the identity again after the handshake, but not without end.
    private static let requestLimit = 16

    /// The latest ticket that the origin has issued.
    package var ticket: SessionTicket?
    /// The origin's signed certificate timestamps, from the TLS extension.
    package internal(set) var timestamps: [UInt8]?
    package private(set) var certificateRequests = 0

    let ssl: OpaquePointer
    let protocols: ApplicationProtocols
    let buffers: UnsafeMutablePointer<SessionBuffers>
    /// A caller's first request came with the end of its handshake. Its session ticket is then held back
    /// to leave with the answer, which saves a write.
    private(set) var holdsTicket = false
    /// Input that OpenSSL has not taken, because the handshake is paused.
    private var unread = ByteBuffer()
    private var choice = Choice.unasked
    private var key: DelegatedKey?
    private var firstLeaf: Certificate?
    private var failure: TLSFailure?
    private var lastAlert: Alert?

    private init(_ context: TLSContext, protocols: ApplicationProtocols) throws(OpenSSLError) {
        self.protocols = protocols
        ssl = try require(SSL_new(context.pointer))
        buffers = .allocate(capacity: 1)
        buffers.initialize(to: SessionBuffers())
        let bio: OpaquePointer = try require(SessionBuffers.makeBIO(over: buffers))
        SSL_set_bio(ssl, bio, bio)
        buffers.pointee.session = .passUnretained(self)
    }

    /// A ticket that this session issues resumes only sessions with the same `scope`, of up to 32 bytes.
    package convenience init(
        serving context: TLSContext, scope: [UInt8], speaking protocols: ApplicationProtocols = .http1
    ) throws(OpenSSLError) {
        try self.init(context, protocols: protocols)
        try require(SSL_set_session_id_context(ssl, scope, UInt32(clamping: scope.count)))
        SSL_set_accept_state(ssl)
    }

    package convenience init(
        to host: HostName, using context: TLSContext, speaking protocols: ApplicationProtocols = .http1,
        resuming ticket: SessionTicket? = nil
    ) throws(OpenSSLError) {
        try self.init(context, protocols: protocols)
        if host.address == nil { try require(shim_set_server_name(ssl, host.text)) }
        try require(shim_request_staple(ssl))
        let protocolList = Array(protocols.entries.joined())
        SSL_set_alpn_protos(ssl, protocolList, UInt32(clamping: protocolList.count))
        if let ticket,
            let saved = decodeDER(
                ticket.encoded, freeing: SSL_SESSION_free, with: { d2i_SSL_SESSION(nil, $0, $1) })
        {
            defer { SSL_SESSION_free(saved) }
            try require(SSL_set_session(ssl, saved))
        }
        SSL_set_connect_state(ssl)
    }

    deinit {
        // Otherwise OpenSSL would forget the session of a caller that left without a word.
        if failure == nil { SSL_set_shutdown(ssl, SSL_SENT_SHUTDOWN) }
        buffers.pointee.session = nil
        SSL_free(ssl)
        buffers.deinitialize(count: 1).deallocate()
    }

    /// The handshake fails as soon as the peer announces more certificates than this.
    package func limitChain(toBytes limit: Int) { shim_set_chain_limit(ssl, limit) }

    static func of(_ ssl: OpaquePointer?) -> TLSSession? {
        SSL_get_rbio(ssl).flatMap { SessionBuffers.of($0).pointee.session?.takeUnretainedValue() }
    }

    /// False during the handshake, and again during any later one.
    package var isEstablished: Bool { SSL_is_init_finished(ssl) == 1 }

    /// What makes this session's client hello unlike any other.
    package var clientRandom: [UInt8] {
        [UInt8](unsafeUninitializedCapacity: Hello.randomLength) { space, count in
            count = SSL_get_client_random(ssl, space.baseAddress, Hello.randomLength)
        }
    }

    var hasBytesToSend: Bool { !holdsTicket && !buffers.pointee.outgoing.isEmpty }

    /// Whether the next step may call the signer, and so belongs on another thread.
    var mayBlock: Bool { key.map { !$0.hasSigned && !isEstablished } ?? false }

    /// Whether the identity was really used. OpenSSL leaves out one whose kind of key the origin excludes.
    package var hasSigned: Bool { key?.hasSigned ?? false }

    /// The curve of the identity that was chosen, if it is one that is offered only on request.
    package var identityCurve: ExtraCurve? { key.flatMap { ExtraCurve(of: $0.publicKey) } }

    /// Takes all of `input`, drives any handshake, and appends what it could decrypt to `plain`.
    func process(_ input: Bytes, into plain: inout ByteBuffer) -> Status {
        let isContinuing = !unread.isEmpty
        if isContinuing { unread.append(input) }
        buffers.pointee.incoming = isContinuing ? unread.bytes : input
        let wasEstablished = isEstablished
        let hadDecrypted = plain.count
        let status = readRecords(into: &plain)
        holdsTicket =
            !wasEstablished && plain.count > hadDecrypted && failure == nil && SSL_is_server(ssl) == 1
            && SSL_version(ssl) == TLS1_3_VERSION
        let rest = exchange(&buffers.pointee.incoming, with: .empty)
        if isContinuing {
            unread.removeFirst(unread.count - rest.count)
            unread.release()
        } else {
            unread.append(rest)
        }
        return status
    }

    /// Only while `isEstablished`.
    func encrypt(_ plain: Bytes) -> Bool {
        guard !plain.isEmpty else { return true }
        holdsTicket = false
        // Room for all its records at once, so that none is moved when the next comes.
        if plain.count > Self.recordSize { _ = buffers.pointee.outgoing.space(for: plain.count + 1024) }
        var written = 0
        if SSL_write_ex(ssl, plain.baseAddress, plain.count, &written) == 1 { return true }
        ERR_clear_error()
        return false
    }

    func sendCloseNotify() {
        holdsTicket = false
        if isEstablished, failure == nil, SSL_shutdown(ssl) < 0 { ERR_clear_error() }
    }

    /// Ends the pause at `wantsCertificate`. The identity signs through its signer; nil sends no certificate.
    func choose(_ identity: Identity?) {
        choice = .made
        guard let identity else { return }
        do {
            let key = try DelegatedKey(identity.signer)
            self.key = key
            try install(identity.certificate, issuers: identity.issuers, key: key.pointer)
        } catch {
            failure = .signingFailed(Problem("OpenSSL cannot use the identity: \(error)"))
        }
    }

    /// Ends the pause at `wantsCertificate` with a key of this process's own.
    func choose(_ certificate: Certificate, issuers: [Certificate], key: PrivateKey) {
        choice = .made
        do { try install(certificate, issuers: issuers, key: key.pointer) } catch {
            failure = TLSFailure(error)
        }
    }

    private func install(_ leaf: Certificate, issuers: [Certificate], key: OpaquePointer) throws(OpenSSLError)
    {
        let chain: OpaquePointer = try require(OPENSSL_sk_new_null())
        defer { OPENSSL_sk_free(chain) }
        for issuer in issuers { try require(OPENSSL_sk_push(chain, UnsafeRawPointer(issuer.pointer))) }
        try require(SSL_use_cert_and_key(ssl, leaf.pointer, key, issuers.isEmpty ? nil : chain, 1))
    }

    /// Whether the last read stopped for more input or for a certificate, and not for an error. It is asked of
    /// the session, not of the error queue, where another call may have left something.
    private var isWaiting: Bool {
        // After an error for which OpenSSL sends no alert, the session still says that it is reading.
        let hasRunDry = BIO_test_flags(SSL_get_rbio(ssl), BIO_FLAGS_SHOULD_RETRY) != 0
        return (SSL_want(ssl) == SSL_READING && hasRunDry) || SSL_want(ssl) == SSL_X509_LOOKUP
    }

    private func readRecords(into plain: inout ByteBuffer) -> Status {
        while failure == nil {
            var count = 0
            if SSL_read_ex(ssl, plain.space(for: Self.recordSize), Self.recordSize, &count) == 1 {
                plain.commit(count)
                // The space holds any whole record, so once the input is used up OpenSSL holds nothing more.
                if buffers.pointee.incoming.isEmpty, failure == nil { return .open }
                continue
            }
            if failure != nil { break }
            if isWaiting { return choice == .asked ? .wantsCertificate : .open }
            if SSL_get_shutdown(ssl) & SSL_RECEIVED_SHUTDOWN != 0 {
                // TLS 1.3 ends the session at any error alert, even one that calls itself a warning.
                guard let lastAlert, lastAlert.code != SSL_AD_CLOSE_NOTIFY else { return .closedByPeer }
                failure = .alertReceived(lastAlert)
                break
            }
            failure = key?.failure.map(TLSFailure.signingFailed) ?? TLSFailure(.drainQueue())
        }
        ERR_clear_error()
        return .failed(failure ?? .other("unknown error"))
    }

    // MARK: OpenSSL's callbacks

    /// False pauses the handshake until `choose` is called.
    func hasChosenCertificate() -> Bool {
        if choice == .made {
            choice = .unasked
            return true
        }
        if choice == .unasked { certificateRequests += 1 }
        if certificateRequests > Self.requestLimit { failure = .other("too many certificate requests") }
        choice = .asked
        return false
    }

    /// A resumed handshake shows no certificate, so the leaf that its session remembers is the first.
    func noteHandshakeDone() {
        if firstLeaf == nil { firstLeaf = peerCertificate }
    }

    func noteAlert(_ value: Int32, sent: Bool) {
        let alert = Alert(code: UInt8(truncatingIfNeeded: value))
        if sent {
            if alert.code == SSL_AD_NO_RENEGOTIATION { failure = .renegotiationRefused }
            return
        }
        lastAlert = alert
        if value >> 8 == SSL3_AL_FATAL, alert.code != SSL_AD_CLOSE_NOTIFY { failure = .alertReceived(alert) }
    }

    /// False for any certificate but the one that the first handshake showed.
    func admits(leaf pointer: OpaquePointer) -> Bool {
        let leaf = Certificate(retaining: pointer)
        if let firstLeaf, leaf != firstLeaf {
            failure = .certificateChanged
            return false
        }
        firstLeaf = leaf
        return true
    }
}
