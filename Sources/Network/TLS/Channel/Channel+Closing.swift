import EventLoop
import Glibc
import Support

/// The ways in which a channel ends. A stream that was cut must never end as a whole one does.
extension Channel {
    /// How long a finished channel waits for its peer to close.
    private static let lingerTime = Duration.seconds(5)

    /// Sends everything and closes. What the peer still sends is read and dropped for a moment,
    /// because closing on unread bytes resets the connection and can destroy the last response.
    /// `timeout` is how long the peer may go without reading.
    package func finish(timeout: Duration, isComplete: Bool = true) {
        guard isOpen else { return }
        guard handshake != .signing else { return close() }
        phase = .finishing(timeout: timeout)
        delegate = nil
        resume()
        finishSending(isComplete: isComplete)
    }

    /// For a stream that broke: a reset follows what is left. Many TLS clients would overlook a missing
    /// close_notify.
    package func finishBroken(timeout: Duration) {
        finish(timeout: timeout, isComplete: false)
        writing.endWithReset()
        flushSoon()
    }

    /// Sends everything and then a FIN, and goes on reading. Only a complete stream gets close_notify.
    package func finishSending(isComplete: Bool) {
        guard writing.end() else { return }
        flushSoon()
        guard let session = tls, session.isEstablished else { return }
        encryptOutput(in: session)
        if isComplete { session.sendCloseNotify() }
    }

    /// For a stream whose end only the connection's end shows. From now on the connection is reset if it
    /// closes in any way but by `finish`, the death of this process included.
    package func resetUnlessFinished() {
        guard isOpen, !writing.resetsOnClose else { return }
        writing.resetsOnClose = true
        socket.resetOnClose()
    }

    /// Closes in a way that no peer can take for a normal end.
    package func reset() {
        guard !isClosed else { return }
        socket.resetOnClose()
        partner?.reading.noteReset()
        close()
    }

    /// Closes now, dropping whatever is unsent.
    package func close() {
        guard !isClosed else { return }
        leaveLoop()
        socket.close()
        reportClosed()
    }

    package var canDetach: Bool { isOpen && session == nil && partner == nil && writing.stage != .failed }

    /// Gives up a plain channel's socket, with what has been read but not used and written but not sent.
    /// The new owner calls `reportClosed` when it has closed the socket.
    package func detach() -> (socket: Socket, unread: [UInt8], unsent: [UInt8]) {
        leaveLoop()
        defer {
            input = ByteBuffer()
            output = ByteBuffer()
        }
        return (socket, Array(input.bytes), Array(output.bytes))
    }

    /// Calls `onSent` and `onClosed`, unless that has been done.
    package func reportClosed() {
        reportSent()
        onClosed.take()?()
    }

    /// Calls `onSent`, unless that has been done.
    private func reportSent() {
        let callback = onSent
        onSent = nil
        callback?()
    }

    /// Takes the next step toward closing, once the bytes before it have left.
    func continueClosing() {
        guard !isClosed else { return }
        if !hasBytesForSocket, handshake != .signing, writing.takeFIN() {
            // If the peer has finished too, the close that comes next sends the FIN.
            if end == nil || delegate != nil { socket.finishSending() }
        }
        switch phase {
        case .open, .closed:
            break
        case .finishing(let timeout) where writing.stage == .resetting:
            deadline = lastProgress + timeout
            // A reset discards what the kernel has yet to deliver, so it waits for that.
            if socket.isBroken || (!hasBytesForSocket && socket.delivery.isComplete) { reset() }
        case .finishing(let timeout) where hasBytesForSocket:
            deadline = lastProgress + timeout
        case .finishing, .lingering:
            finishedSendingEverything()
        }
    }

    private func finishedSendingEverything() {
        if writing.resetsOnClose {
            writing.resetsOnClose = false
            socket.resetOnClose(false)
        }
        if end != nil || writing.stage == .failed { return close() }
        guard case .finishing = phase else { return }
        phase = .lingering
        deadline = loop.now + Self.lingerTime
        reportSent()
    }

    private func leaveLoop() {
        phase = .closed
        delegate = nil
        partner = nil
        reading.finish(with: .broken(SystemError(ECONNABORTED)))
        watcher.close()
        loop.stopTicking(self)
        changed?.notify()
    }
}
