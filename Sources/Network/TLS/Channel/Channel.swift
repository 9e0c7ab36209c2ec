// TLS wraps OpenSSL. `TLSSession` is one connection as a machine from bytes to bytes, and `TLSContext` holds
// what sessions share. `Channel` joins a session, or no session, to a socket on an event loop.
// `DelegatedKey` lets OpenSSL sign with a key that another process holds.

import EventLoop
import Support

/// A connection, plain or under TLS. With a delegate it runs on callbacks; without one it gathers input for
/// linear code that uses `wait`. Small writes leave together at the end of the loop's turn, which wakes their
/// readers less often.
///
/// The loop owns a channel until it closes, and the channel lets go of its delegate when it finishes.
package final class Channel: DeferredWork, Ticking {
    enum Phase {
        case open
        /// Sending what is left. The peer may go for `timeout` without reading.
        case finishing(timeout: Duration)
        /// Everything has been sent, and the peer has yet to close.
        case lingering
        case closed
    }

    enum Handshake {
        /// There is none, or it needs nothing but the peer's bytes.
        case unblocked
        case awaitingCertificate
        /// The session is on a worker thread, and nothing on the loop may touch it.
        case signing
    }

    package let loop: EventLoop
    package let socket: Socket
    package var delegate: (any ChannelDelegate)? { didSet { offerInputAgain() } }
    /// Called once, when the channel has nothing more to send: it is closed, or only waits for the peer to.
    package var onSent: (() -> Void)?
    /// Called once, when the channel closes its socket.
    package var onClosed: (() -> Void)?
    /// Called once, on the first tick after input has ended, for linear code that is not waiting for input.
    package var onEnd: (() -> Void)?
    package var deadline = Moment.never
    /// When bytes last moved, in either direction.
    package internal(set) var lastProgress: Moment
    /// Plain bytes to be sent. Call `flushSoon` after adding to it.
    package var output = ByteBuffer()
    /// Plain bytes that have been received and not yet used.
    package internal(set) var input = ByteBuffer()

    var phase = Phase.open
    var reading = ReadingState()
    var writing = WritingState()
    var handshake = Handshake.unblocked
    var session: TLSSession?
    /// The other end, for a pair within this process, whose sockets cannot carry a reset.
    var partner: Channel?
    /// Set while linear code waits for something to happen on the channel.
    var changed: AsyncCondition?
    let watcher: Watcher
    private var isScheduled = false

    package init(_ socket: Socket, on loop: EventLoop) throws(SystemError) {
        do { watcher = try Watcher(socket.descriptor, for: .readable, on: loop) } catch {
            socket.close()
            throw error
        }
        self.socket = socket
        self.loop = loop
        lastProgress = loop.now
        watcher.onReady = { [self] readiness in
            flushSoon()
            if readiness.reads { readFromSocket() }
        }
        loop.startTicking(self)
    }

    var isOpen: Bool { if case .open = phase { true } else { false } }
    package var isClosed: Bool { if case .closed = phase { true } else { false } }

    /// Has `output` sent, and the delegate told of any news, at the end of the loop's turn.
    package func flushSoon() {
        guard !isScheduled else { return }
        isScheduled = true
        loop.afterTurn(self)
    }

    // MARK: The loop's calls

    package func runDeferred() {
        isScheduled = false
        if isOpen { deliverPendingInput() }
        guard !isClosed else { return }
        if handshake != .signing { flushAndReport() }
        continueClosing()
        changed?.notify()
        watcher.watch(
            Readiness(reads: reading.watchesSocket && handshake != .signing, writes: hasBytesForSocket))
    }

    package func tick(at now: Moment) {
        checkUnreadPeer()
        if end != nil, let onEnd {
            self.onEnd = nil
            onEnd()
        }
        // No event says when the kernel has delivered the last bytes before a reset.
        if writing.stage == .resetting { flushSoon() }
        guard deadline <= now else { return }
        if isOpen {
            changed?.notify()
            delegate?.deadlinePassed()
        } else if hasBytesForSocket || writing.stage == .resetting {
            reset()
        } else {
            close()
        }
    }

    /// A socket that is not being read would not otherwise tell that its peer has finished or gone.
    private func checkUnreadPeer() {
        guard !reading.watchesSocket, writing.stage == .open, socket.hasPeerFinished else { return }
        let isGone = partner == nil ? socket.isBroken : reading.wasReset
        if isGone {
            writing.fail()
            delegate?.outputFailed()
            flushSoon()
        } else {
            delegate?.peerHasFinished()
        }
    }
}
