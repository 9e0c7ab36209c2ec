import EventLoop
import Glibc
import PKI
import Support

/// A connection, plain or under TLS. With a delegate it runs on callbacks; without one it gathers
/// input for linear code that uses `wait`. Small writes leave together at the end of the loop's turn,
/// which wakes their readers less often.
package final class Channel: Settling, Ticking {
    private enum Phase {
        case open
        /// Sending what is left.
        case finishing(timeout: Duration)
        /// Waiting for the peer to close.
        case lingering
        case closed
    }

    private enum Sending {
        case open, ending, ended
        /// A reset follows the last byte.
        case cutting
    }

    /// With more than this unsent, whoever feeds the channel should stop.
    private static let highWater = 64 << 10
    /// The most that is gathered without a delegate.
    private static let gatherLimit = 64 << 10

    package let loop: EventLoop
    package var delegate: (any ChannelDelegate)? { didSet { offerAgain() } }
    /// Called once, when the channel has nothing more to send: it is closed, or only waits for the peer to.
    package var onSent: (() -> Void)?
    /// Called once, on the first tick after input has ended, for linear code that is not waiting for input.
    package var onEnd: (() -> Void)?
    package var deadline = Moment.never
    /// When bytes last moved, in either direction.
    package private(set) var lastProgress: Moment
    package private(set) var isWritable = true
    package private(set) var end: ChannelEnd?
    package private(set) var wantsCertificate = false
    /// Plain bytes to be sent. Call `flushSoon` after adding to it.
    package var output = ByteBuffer()
    package private(set) var input = ByteBuffer()

    package let socket: Socket
    /// The other end, for a pair within this process, whose sockets cannot carry a reset.
    var partner: Channel?
    private let watcher: Watcher
    private var session: TLSSession?
    private var phase = Phase.open
    private var changed: AsyncCondition?
    private var isPaused = false
    /// A pause leaves the socket watched until something arrives, which for most requests is never.
    private var isMuted = false
    private var hasNewInput = false
    private var hasReportedEnd = false
    private var hasOutputFailed = false
    /// The peer has reset the connection, and a read will not say so.
    private var wasReset = false
    private var resetsUnlessFinished = false
    private var isUnsettled = false
    private var sending = Sending.open
    /// The session is on a worker thread, and nothing here may touch it.
    private var isSigning = false

    package init(_ socket: Socket, on loop: EventLoop) throws(SystemError) {
        do { watcher = try Watcher(socket.descriptor, for: .readable, on: loop) } catch {
            socket.close()
            throw error
        }
        self.socket = socket
        self.loop = loop
        lastProgress = loop.now
        watcher.onReady = { [self] in handle($0) }
        loop.startTicking(self)
    }

    /// Nil while a signature is being made.
    package var tls: TLSSession? { isSigning ? nil : session }

    /// Whether the peer has sent or done nothing that is still to be read. It costs a system call.
    package var isQuiet: Bool { end == nil && input.isEmpty && !socket.hasNews }

    // MARK: Reading

    package func pause() { isPaused = true }

    package func resume() {
        guard isPaused else { return }
        isPaused = false
        if isMuted || !input.isEmpty || end != nil { offerAgain() }
    }

    /// Waits, without a delegate, for the condition, the end of input or the deadline.
    package func wait(until isMet: () -> Bool) async throws(ChannelEnd) {
        let signal = AsyncCondition()
        changed = signal
        defer { changed = nil }
        while !isMet() {
            if let end { throw end }
            guard loop.now < deadline else { throw .timedOut }
            await signal.wait()
        }
    }

    /// Waits for the condition as `wait(until:)` does, but not for longer than `grace`.
    package func wait(atMost grace: Duration, until isMet: () -> Bool) async throws(ChannelEnd) {
        var isOver = false
        let timer = loop.after(grace) { [self] in
            isOver = true
            changed?.notify()
        }
        defer { timer.cancel() }
        try await wait { isOver || isMet() }
    }

    /// For linear code, which has used that much of `input`.
    package func discardInput(_ count: Int) {
        input.removeFirst(count)
        offerAgain()
    }

    private func offerAgain() {
        (isMuted, hasNewInput) = (false, true)
        flushSoon()
    }

    private func handle(_ ready: Readiness) {
        flushSoon()
        guard ready.reads, end == nil, !isSigning else { return }
        guard case .open = phase else { return readAndDrop() }
        guard !isPaused, !wantsCertificate, input.count < Self.gatherLimit || delegate != nil else {
            isMuted = true
            return
        }
        switch socket.receive(into: loop.readSpace) {
        case .wouldBlock: break
        case .failed(let error): end = .broken(error)
        case .moved(0) where wasReset: end = .broken(SystemError(ECONNRESET))
        case .moved(0): end = session == nil ? .finished : .truncated
        case .moved(let count):
            lastProgress = loop.now
            let bytes = Bytes(loop.readSpace).first(count)
            if let session { decrypt(bytes, in: session) } else { offer(bytes) }
        }
    }

    private func offer(_ bytes: Bytes) {
        guard !bytes.isEmpty else { return }
        guard input.isEmpty, !isPaused, let delegate else {
            input.append(bytes)
            hasNewInput = true
            return
        }
        input.append(bytes.after(delegate.received(bytes)))
    }

    private func readAndDrop() {
        switch socket.receive(into: loop.readSpace) {
        case .moved(0), .failed: end = .finished
        case .moved, .wouldBlock: break
        }
    }

    // MARK: TLS

    /// What was written before goes out in the clear; what has been gathered is the peer's first flight.
    package func start(_ session: TLSSession) {
        session.wire.pointee.outgoing.append(output.bytes)
        output.removeAll()
        self.session = session
        let gathered = exchange(&input, with: ByteBuffer())
        decrypt(gathered.bytes, in: session)
        offerAgain()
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

    private func continueHandshake() {
        guard let session = tls, case .open = phase else { return }
        wantsCertificate = false
        // Paused, so that nothing reaches the delegate from inside this call.
        let wasPaused = exchange(&isPaused, with: true)
        decrypt(.empty, in: session)
        isPaused = wasPaused
        offerAgain()
    }

    private func decrypt(_ bytes: Bytes, in session: TLSSession) {
        guard !session.mayBlock else { return decryptOffLoop(Array(bytes), in: session) }
        note(session.process(bytes, into: &loop.decrypted))
        let plain = loop.decrypted.bytes
        loop.decrypted.removeAll()
        offer(plain)
    }

    private func decryptOffLoop(_ bytes: [UInt8], in session: TLSSession) {
        isSigning = true
        // The worker has the session to itself until `isSigning` is cleared.
        nonisolated(unsafe) let session = session
        loop.spawn { [self] in
            let (status, plain) = await WorkerPool.waiting.run {
                var plain = ByteBuffer()
                let status = bytes.withUnsafeBytes { session.process($0, into: &plain) }
                return (status, Array(plain.bytes))
            }
            isSigning = false
            note(status)
            plain.withUnsafeBytes { input.append($0) }
            offerAgain()
        }
    }

    private func note(_ status: TLSSession.Status) {
        switch status {
        case .open: break
        case .wantsCertificate: wantsCertificate = true
        case .closedByPeer: end = end ?? .finished
        case .failed(let failure): end = .tls(failure)
        }
    }

    // MARK: Writing

    package func write(_ bytes: Bytes) {
        let isLarge = bytes.count >= TLSSession.recordSize
        // Whole records skip the queue, which saves copying them.
        if isLarge, let session = tls, session.isEstablished, !hasOutputFailed {
            encryptOutput(in: session)
            if !session.encrypt(bytes) { end = end ?? .tls(.other("cannot encrypt")) }
        } else {
            output.append(bytes)
        }
        // While the bytes are still in the processor's cache.
        if isLarge { loop.afterEvent(self) } else { flushSoon() }
    }

    package func flushSoon() {
        guard !isUnsettled else { return }
        isUnsettled = true
        loop.afterTurn(self)
    }

    private func encryptOutput(in session: TLSSession) {
        if !session.encrypt(output.bytes) { end = end ?? .tls(.other("cannot encrypt")) }
        output.removeAll()
    }

    /// Returns how much is still unsent.
    private func flush() -> Int {
        guard let session else {
            send(&output)
            return output.count
        }
        if !output.isEmpty, session.isEstablished { encryptOutput(in: session) }
        guard !session.holdsTicket else { return 0 }
        send(&session.wire.pointee.outgoing)
        return output.count + session.wire.pointee.outgoing.count
    }

    private func send(_ queue: inout ByteBuffer) {
        if !queue.isEmpty, !hasOutputFailed {
            switch socket.send(queue.bytes) {
            case .wouldBlock: break
            case .failed(let error):
                hasOutputFailed = true
                // The kernel reports an error once. EPIPE means that the peer's FIN came first.
                if error.code != EPIPE { wasReset = true }
            case .moved(let count):
                queue.removeFirst(count)
                lastProgress = loop.now
            }
        }
        if hasOutputFailed { queue.removeAll() }
        queue.release()
    }

    private var hasBytesForSocket: Bool {
        !isSigning && (session?.hasBytesToSend ?? !output.isEmpty)
    }

    // MARK: Closing

    /// Sends everything and closes. What the peer still sends is read and dropped for a moment,
    /// because closing on unread bytes resets the connection and can destroy the last response.
    /// `timeout` is how long the peer may go without reading.
    package func finish(timeout: Duration, isComplete: Bool = true) {
        guard case .open = phase else { return }
        guard !isSigning else { return close() }
        (phase, delegate, isPaused) = (.finishing(timeout: timeout), nil, false)
        finishSending(isComplete: isComplete)
    }

    /// For a stream that broke: a reset follows what is left. Many TLS clients would overlook a missing
    /// close_notify.
    package func finishBroken(timeout: Duration) {
        finish(timeout: timeout, isComplete: false)
        sending = .cutting
        flushSoon()
    }

    /// For a stream whose end only the connection's end shows. From now on it is reset if it closes in any
    /// way but by `finish`, the death of this process included.
    package func resetUnlessFinished() {
        guard case .open = phase, !exchange(&resetsUnlessFinished, with: true) else { return }
        socket.resetOnClose()
    }

    /// Sends everything and then the end, and goes on reading. Only a complete stream gets close_notify.
    package func finishSending(isComplete: Bool) {
        guard sending == .open else { return }
        sending = .ending
        flushSoon()
        guard let session = tls, session.isEstablished else { return }
        encryptOutput(in: session)
        if isComplete { session.sendCloseNotify() }
    }

    package var canDetach: Bool {
        if case .open = phase { session == nil && partner == nil && !hasOutputFailed } else { false }
    }

    /// Gives up a plain channel's socket, with what has been read but not used and written but not sent.
    package func detach() -> (socket: Socket, unread: [UInt8], unsent: [UInt8]) {
        leaveLoop()
        defer {
            input = ByteBuffer()
            output = ByteBuffer()
        }
        return (socket, Array(input.bytes), Array(output.bytes))
    }

    /// Closes in a way that no peer can take for a normal end.
    package func reset() {
        if case .closed = phase { return }
        socket.resetOnClose()
        partner?.wasReset = true
        close()
    }

    /// Closes now, dropping whatever is unsent.
    package func close() {
        if case .closed = phase { return }
        leaveLoop()
        socket.close()
        onSent.take()?()
    }

    private func leaveLoop() {
        (phase, delegate, partner) = (.closed, nil, nil)
        end = end ?? .broken(SystemError(ECONNABORTED))
        watcher.close()
        loop.stopTicking(self)
        changed?.notify()
    }

    // MARK: The loop's calls

    package func settle() {
        isUnsettled = false
        if case .open = phase { deliverPending() }
        if case .closed = phase { return }
        if !isSigning { flushAndReport() }
        continueClosing()
        changed?.notify()
        let reads = end == nil && !isMuted && !isSigning
        watcher.watch(Readiness(reads: reads, writes: hasBytesForSocket))
    }

    private func deliverPending() {
        guard let delegate else { return }
        if wantsCertificate, end == nil { delegate.certificateRequested() }
        if hasNewInput, !isPaused {
            hasNewInput = false
            // Moved out, so that the bytes stay put whatever the delegate does with this channel.
            var held = exchange(&input, with: ByteBuffer())
            if !held.isEmpty { held.removeFirst(delegate.received(held.bytes)) }
            held.append(input.bytes)
            held.release()
            input = held
        }
        if let end, !isPaused, !hasNewInput, !hasReportedEnd, let delegate = self.delegate {
            hasReportedEnd = true
            delegate.inputEnded(end)
        }
    }

    private func flushAndReport() {
        let hadFailed = hasOutputFailed
        let unsent = flush()
        output.release()
        if hasOutputFailed, !hadFailed { delegate?.outputFailed() }
        if isWritable ? unsent > Self.highWater : unsent == 0 {
            isWritable.toggle()
            delegate?.writabilityChanged(isWritable)
        }
    }

    private func continueClosing() {
        if case .closed = phase { return }
        if sending == .cutting { return continueCutting() }
        if sending == .ending, !hasBytesForSocket, !isSigning {
            sending = .ended
            // Closing, which is next if the peer has finished too, says the same.
            if end == nil || delegate != nil { socket.finishSending() }
        }
        switch phase {
        case .open, .closed:
            break
        case .finishing(let timeout) where hasBytesForSocket:
            deadline = lastProgress + timeout
        case _ where end != nil || hasOutputFailed:
            allowOrdinaryClose()
            close()
        case .finishing:
            allowOrdinaryClose()
            (phase, deadline) = (.lingering, loop.now + .seconds(5))
            onSent.take()?()
        case .lingering:
            break
        }
    }

    /// A reset discards what the kernel has yet to deliver, so it waits for that.
    private func continueCutting() {
        guard case .finishing(let timeout) = phase else { return }
        deadline = lastProgress + timeout
        if hasOutputFailed || socket.isBroken || (!hasBytesForSocket && socket.delivery.isComplete) {
            reset()
        }
    }

    private func allowOrdinaryClose() {
        if exchange(&resetsUnlessFinished, with: false) { socket.resetOnClose(false) }
    }

    /// A socket that is not being read would not otherwise tell that its peer has finished or gone.
    private func lookAfterUnreadPeer() {
        guard isMuted || end != nil, sending == .open, !hasOutputFailed, socket.hasPeerFinished else {
            return
        }
        let isGone = partner == nil ? socket.isBroken : wasReset
        guard isGone else { return delegate?.peerHasFinished() ?? () }
        hasOutputFailed = true
        delegate?.outputFailed()
        flushSoon()
    }

    package func tick(at now: Moment) {
        lookAfterUnreadPeer()
        if end != nil { onEnd.take()?() }
        if sending == .cutting { flushSoon() }
        guard deadline <= now else { return }
        guard case .open = phase else { return hasBytesForSocket || sending == .cutting ? reset() : close() }
        changed?.notify()
        delegate?.deadlinePassed()
    }
}
