import EventLoop
import Support

/// From the socket to the delegate, or to `input`.
extension Channel {
    /// The most that is gathered without a delegate.
    private static let gatherLimit = 64 << 10

    /// Why no more will be read. Nil while more may come.
    package var end: ChannelEnd? { reading.end }

    /// Whether the peer has sent or done nothing that is still to be read. It costs a system call.
    package var isQuiet: Bool { end == nil && input.isEmpty && !socket.isReadable }

    package func pause() { reading.pause() }

    package func resume() {
        if reading.resume(hasBufferedInput: !input.isEmpty) { flushSoon() }
    }

    func offerInputAgain() {
        reading.offerAgain()
        flushSoon()
    }

    func readFromSocket() {
        guard end == nil, handshake != .signing else { return }
        guard isOpen else { return readAndDrop() }
        let hasRoom = delegate != nil || input.count < Self.gatherLimit
        guard hasRoom, !reading.isPaused, handshake == .unblocked else { return reading.stopWatching() }
        switch socket.receive(into: loop.readSpace) {
        case .wouldBlock:
            break
        case .failed(let error):
            reading.finish(with: .broken(error))
        case .moved(0):
            reading.finishAtEndOfFile(expectingCloseNotify: session != nil)
        case .moved(let count):
            lastProgress = loop.now
            let bytes = Bytes(loop.readSpace).first(count)
            if let session { decrypt(bytes, in: session, then: offer) } else { offer(bytes) }
        }
    }

    /// Gives plain bytes straight to the delegate if it can take them, and buffers what it does not use.
    func offer(_ bytes: Bytes) {
        guard input.isEmpty, !reading.isPaused, let delegate else { return buffer(bytes) }
        if !bytes.isEmpty { input.append(bytes.after(delegate.received(bytes))) }
    }

    func buffer(_ bytes: Bytes) {
        guard !bytes.isEmpty else { return }
        input.append(bytes)
        reading.noteBufferedInput()
    }

    func deliverPendingInput() {
        guard let delegate else { return }
        if wantsCertificate, end == nil { delegate.certificateRequested() }
        if reading.takeOffer() {
            // Moved out, so that the bytes stay put whatever the delegate does with this channel.
            var held = exchange(&input, with: ByteBuffer())
            if !held.isEmpty { held.removeFirst(delegate.received(held.bytes)) }
            held.append(input.bytes)
            held.release()
            input = held
        }
        // The calls above may have handed the channel to another delegate, or to none.
        if let current = self.delegate, let end = reading.takeEnd() { current.inputEnded(end) }
    }

    private func readAndDrop() {
        switch socket.receive(into: loop.readSpace) {
        case .moved(0), .failed: reading.finish(with: .finished)
        case .moved, .wouldBlock: break
        }
    }
}
