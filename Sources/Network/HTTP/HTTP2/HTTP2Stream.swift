import CNgHTTP2
import Support

package protocol HTTP2StreamHandler: AnyObject {
    /// A request's head, or a response's interim or final one.
    func received(head: HeaderBlock, endsStream: Bool)
    func received(data: Bytes)
    func receivedEnd(trailers: Result<Fields?, MessageError>)
    func writabilityChanged(_ isWritable: Bool)
    /// The last call, after all that came before has been delivered. It does not come after `reset`.
    func streamClosed(_ code: HTTP2Code)
}

/// One stream of a session. The peer gets room to send more only as the handler takes what it sent,
/// which is how flow control is carried from one connection to another.
package final class HTTP2Stream {
    /// What is done with the peer's data.
    private enum Reading {
        case delivering
        /// It is held in `incoming`, and the peer gets no more room.
        case paused
        /// Nobody wants it. The number counts what has been thrown away.
        case discarding(Int)
    }

    /// The end of the peer's message.
    private enum IncomingEnd {
        case awaited
        case held(trailers: Result<Fields?, MessageError>)
        case delivered
    }

    /// How much of this side's message the handler has written.
    private enum Writing {
        case open
        case ended(trailers: HeaderList?)
    }

    /// How much of this side's message has left in frames.
    enum Sent { case nothing, part, all }

    private static let highWater = 64 << 10
    private static let discardLimit = 1 << 20

    package var handler: (any HTTP2StreamHandler)?
    /// Whether the RST_STREAM that ended it came from this side.
    package internal(set) var wasResetHere = false

    var id: Int32 = 0
    /// The header block that is being received.
    var block: HeaderBlock?
    private(set) var sent = Sent.nothing
    private let session: HTTP2Session
    private var isClosed = false

    private var reading = Reading.delivering
    private var incoming = ByteBuffer()
    private var incomingEnd = IncomingEnd.awaited

    private var writing = Writing.open
    /// Held back for the rest of the event, so that a response without a body is one frame.
    private var unsentHead: HeaderList?
    private var outgoing = ByteBuffer()
    private var isWritable = true
    /// nghttp2 found no data, and asks for none until it is told to resume.
    private var isDeferred = false
    private var pendingReset: HTTP2Code?

    init(in session: HTTP2Session) { self.session = session }

    var hasReceivedEnd: Bool { if case .awaited = incomingEnd { false } else { true } }
    private var isPaused: Bool { if case .paused = reading { true } else { false } }

    // MARK: The handler's calls

    package func send(interim head: HeaderList) {
        guard !isClosed else { return }
        _ = head.withPairs { nghttp2_submit_headers(session.pointer, 0, id, nil, $0, $1, nil) }
        session.wake()
    }

    package func send(response head: HeaderList) {
        unsentHead = head
        session.wake(self)
    }

    package func write(_ data: Bytes) {
        guard !isClosed else { return }
        outgoing.append(data)
        session.wake(self)
    }

    package func end(trailers: Fields?) {
        writing = .ended(trailers: trailers.flatMap(HeaderList.init(trailers:)))
        session.wake(self)
    }

    package func setReading(_ isReading: Bool) {
        reading = isReading ? .delivering : .paused
        if isReading { wakeIfHolding() }
    }

    /// Drops what the peer still sends, and asks it to stop only if that is much: some clients, told to
    /// stop, discard the response that they have.
    package func discardTheRest() {
        handler = nil
        reading = .discarding(0)
        wakeIfHolding()
    }

    package func reset(_ code: HTTP2Code) {
        handler = nil
        guard !isClosed else { return }
        isClosed = true
        nghttp2_submit_rst_stream(session.pointer, 0, id, code.number)
        session.wake()
    }

    /// Lets out first whatever there is room for, as a connection that is cut would.
    package func resetAfterSending(_ code: HTTP2Code) {
        handler = nil
        pendingReset = code
        session.wake(self)
    }

    // MARK: The session's calls, as it sends

    /// Does what was put off until the end of the event.
    func prepareToSend() {
        deliverHeld()
        guard !isClosed else { return }
        if let head = unsentHead.take() { submit(response: head) }
        if isDeferred {
            isDeferred = false
            nghttp2_session_resume_data(session.pointer, id)
        }
    }

    /// Fills a DATA frame, and returns its length. Nil if there is nothing to send yet.
    func fill(_ space: UnsafeMutableRawBufferPointer, flags: inout UInt32) -> Int? {
        let part = outgoing.bytes.first(space.count)
        space.copyMemory(from: part)
        outgoing.removeFirst(part.count)
        guard outgoing.isEmpty else { return part.count }
        outgoing.release()
        if !isWritable { session.wake(self) }
        guard case .ended(let trailers) = writing else {
            isDeferred = part.isEmpty
            return isDeferred ? nil : part.count
        }
        flags |= NGHTTP2_DATA_FLAG_EOF.rawValue
        if trailers?.withPairs({ nghttp2_submit_trailer(session.pointer, id, $0, $1) }) == 0 {
            flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM.rawValue
        }
        return part.count
    }

    func noteFrameSent(endsStream: Bool) {
        if sent != .all { sent = endsStream ? .all : .part }
    }

    /// Called once the session has sent what it could.
    func finishSending() {
        if let code = pendingReset.take() { reset(code) }
        guard isWritable ? outgoing.count > Self.highWater : outgoing.isEmpty else { return }
        isWritable.toggle()
        handler?.writabilityChanged(isWritable)
    }

    private func submit(response head: HeaderList) {
        var source = HTTP2Session.dataSource
        let isAllOfIt = if case .ended(trailers: nil) = writing { outgoing.isEmpty } else { false }
        _ = head.withPairs {
            isAllOfIt
                ? nghttp2_submit_response(session.pointer, id, $0, $1, nil)
                : nghttp2_submit_response(session.pointer, id, $0, $1, &source)
        }
    }

    // MARK: The session's calls, as it receives

    func receive(_ data: Bytes) {
        guard !isPaused, incoming.isEmpty else { return incoming.append(data) }
        nghttp2_session_consume_stream(session.pointer, id, data.count)
        guard case .discarding(let earlier) = reading else {
            if !data.isEmpty { handler?.received(data: data) }
            return
        }
        reading = .discarding(earlier + data.count)
        if sent == .all, earlier + data.count > Self.discardLimit { reset(.noError) }
    }

    func receiveEnd(trailers: HeaderBlock?) {
        incomingEnd = .held(trailers: Result { () throws(MessageError) in try trailers?.trailers() })
        deliverHeld()
    }

    /// A message that is whole is delivered now, even to a handler that has paused: the connection may be
    /// gone by the time it resumes, and the stream's window bounds what is left.
    func close(_ code: HTTP2Code) {
        isClosed = true
        if hasReceivedEnd, code == .noError {
            let held = exchange(&incoming, with: ByteBuffer())
            if !held.isEmpty { handler?.received(data: held.bytes) }
            deliverEnd()
        }
        let last = handler
        handler = nil
        last?.streamClosed(code)
    }

    private func wakeIfHolding() {
        let holdsEnd = if case .held = incomingEnd { true } else { false }
        if holdsEnd || !incoming.isEmpty { session.wake(self) }
    }

    private func deliverHeld() {
        if !isPaused, !incoming.isEmpty {
            let held = exchange(&incoming, with: ByteBuffer())
            receive(held.bytes)
        }
        if !isPaused, incoming.isEmpty { deliverEnd() }
    }

    private func deliverEnd() {
        guard case .held(let trailers) = incomingEnd else { return }
        incomingEnd = .delivered
        handler?.receivedEnd(trailers: trailers)
    }
}
