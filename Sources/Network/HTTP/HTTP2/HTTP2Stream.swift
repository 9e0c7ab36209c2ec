import CNgHTTP2
import Support

/// Why a stream ended, by its number on the wire.
package struct HTTP2Code: Equatable, Sendable, CustomStringConvertible {
    let number: UInt32

    package static let noError = HTTP2Code(number: 0)
    package static let protocolError = HTTP2Code(number: 1)
    package static let internalError = HTTP2Code(number: 2)
    /// The peer promises that it did nothing with the request.
    package static let refusedStream = HTTP2Code(number: 7)
    package static let cancel = HTTP2Code(number: 8)
    package static let enhanceYourCalm = HTTP2Code(number: 11)
    package static let http11Required = HTTP2Code(number: 13)

    package var description: String { String(cString: nghttp2_http2_strerror(number)) }
}

package protocol HTTP2StreamHandler: AnyObject {
    /// A request's head, or a response's interim or final one.
    func received(head: HeaderBlock, endsStream: Bool)
    func received(data: Bytes)
    func receivedEnd(trailers: Result<Fields?, MessageError>)
    func writabilityChanged(_ isWritable: Bool)
    /// The last call, after all that came before has been delivered. None follows `reset`.
    func streamClosed(_ code: HTTP2Code)
}

/// One stream of a session. The peer gets room to send more only as the handler takes what it sent,
/// which is how flow control is carried from one connection to another.
package final class HTTP2Stream {
    private static let highWater = 64 << 10
    private static let dropLimit = 1 << 20

    package var handler: (any HTTP2StreamHandler)?

    var id: Int32 = 0
    var block: HeaderBlock?
    private let session: HTTP2Session

    private var isPaused = false
    private var incoming = ByteBuffer()
    private var incomingEnd: Result<Fields?, MessageError>?
    private(set) var hasReceivedEnd = false
    private var isClosed = false

    /// Held back for the rest of the event, so that a response without a body is one frame.
    private var unsentHead: HeaderList?
    private var outgoing = ByteBuffer()
    private var outgoingTrailers: HeaderList?
    private var hasEnded = false
    private var isWritable = true
    private var isDeferred = false
    private(set) var hasBegunSending = false
    private(set) var hasSentEnd = false
    /// Nil until the rest is refused.
    private var dropped: Int?
    private var pendingReset: HTTP2Code?

    init(in session: HTTP2Session) { self.session = session }

    // MARK: Sending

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
        (hasEnded, outgoingTrailers) = (true, trailers.flatMap(HeaderList.init(trailers:)))
        session.wake(self)
    }

    /// Drops what the peer still sends, and asks it to stop only if that is much: some clients, told to
    /// stop, discard the response that they have.
    package func refuseTheRest() {
        (dropped, handler) = (0, nil)
        setReading(true)
    }

    package func reset(_ code: HTTP2Code) {
        handler = nil
        guard !exchange(&isClosed, with: true) else { return }
        nghttp2_submit_rst_stream(session.pointer, 0, id, code.number)
        session.wake()
    }

    /// Lets out first whatever there is room for, as a connection that is cut would.
    package func resetAfterSending(_ code: HTTP2Code) {
        (handler, pendingReset) = (nil, code)
        session.wake(self)
    }

    package func setReading(_ isReading: Bool) {
        isPaused = !isReading
        if isReading, !incoming.isEmpty || incomingEnd != nil { session.wake(self) }
    }

    // MARK: The session's calls

    /// What was put off until the end of the event.
    func catchUp() {
        deliverHeld()
        guard !isClosed else { return }
        if let head = unsentHead.take() {
            var source = HTTP2Session.dataSource
            let isBare = hasEnded && outgoing.isEmpty && outgoingTrailers == nil
            _ = head.withPairs {
                isBare
                    ? nghttp2_submit_response(session.pointer, id, $0, $1, nil)
                    : nghttp2_submit_response(session.pointer, id, $0, $1, &source)
            }
        }
        if exchange(&isDeferred, with: false) { nghttp2_session_resume_data(session.pointer, id) }
    }

    /// Called once the session has sent what it could.
    func finishTurn() {
        if let code = pendingReset.take() { reset(code) }
        guard isWritable ? outgoing.count > Self.highWater : outgoing.isEmpty else { return }
        isWritable.toggle()
        handler?.writabilityChanged(isWritable)
    }

    /// Fills a DATA frame. Nil if there is nothing yet.
    func fill(_ space: UnsafeMutableRawBufferPointer, flags: inout UInt32) -> Int? {
        let part = outgoing.bytes.first(space.count)
        space.copyMemory(from: part)
        outgoing.removeFirst(part.count)
        guard outgoing.isEmpty else { return part.count }
        outgoing.release()
        if !isWritable { session.wake(self) }
        guard hasEnded else {
            isDeferred = part.isEmpty
            return isDeferred ? nil : part.count
        }
        flags |= NGHTTP2_DATA_FLAG_EOF.rawValue
        if outgoingTrailers?.withPairs({ nghttp2_submit_trailer(session.pointer, id, $0, $1) }) == 0 {
            flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM.rawValue
        }
        return part.count
    }

    func noteSent(isEnd: Bool) { (hasBegunSending, hasSentEnd) = (true, hasSentEnd || isEnd) }

    func receive(_ data: Bytes) {
        guard !isPaused, incoming.isEmpty else { return incoming.append(data) }
        nghttp2_session_consume_stream(session.pointer, id, data.count)
        if !data.isEmpty { handler?.received(data: data) }
        dropped? += data.count
        if hasSentEnd, dropped ?? 0 > Self.dropLimit { reset(.noError) }
    }

    func receiveEnd(trailers: HeaderBlock?) {
        hasReceivedEnd = true
        incomingEnd = Result { () throws(MessageError) in try trailers?.trailers() }
        deliverHeld()
    }

    /// A message that is whole is delivered now, even to a handler that has paused: the connection may be
    /// gone by the time it resumes, and the stream's window bounds what is left.
    func close(_ code: HTTP2Code) {
        isClosed = true
        if hasReceivedEnd, code == .noError {
            let held = exchange(&incoming, with: ByteBuffer())
            if !held.isEmpty { handler?.received(data: held.bytes) }
            if let end = incomingEnd.take() { handler?.receivedEnd(trailers: end) }
        }
        handler.take()?.streamClosed(code)
    }

    private func deliverHeld() {
        if !isPaused, !incoming.isEmpty {
            let held = exchange(&incoming, with: ByteBuffer())
            receive(held.bytes)
        }
        guard !isPaused, incoming.isEmpty else { return }
        if let end = incomingEnd.take() { handler?.receivedEnd(trailers: end) }
    }
}
