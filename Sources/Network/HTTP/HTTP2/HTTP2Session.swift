import CNgHTTP2
import Support

package protocol HTTP2SessionDelegate: AnyObject {
    /// The peer has opened a stream. Give it a handler.
    func opened(_ stream: HTTP2Stream)
    func closed(_ stream: HTTP2Stream, code: HTTP2Code)
    func pingAnswered()
    /// Call `send` once the current event has been handled.
    func sessionHasWork()
}

/// An HTTP/2 connection in either role, as a machine from bytes to bytes around nghttp2.
package final class HTTP2Session {
    /// What one stream may have in flight, and so the most that it can make the gateway hold.
    private static let streamWindow: UInt32 = 256 << 10
    /// The window of the whole connection. It is given back as data arrives, so that one stalled stream holds up no other.
    private static let connectionWindow: Int32 = 16 << 20
    /// The most frames that may wait for a peer that provokes them and does not read.
    private static let queueLimit = 10_000
    /// The size of frame that a peer may send, which is the protocol's default.
    private static let frameSize = 16 << 10

    /// The session holds its delegate until `closeAllStreams`.
    package var delegate: (any HTTP2SessionDelegate)?
    /// The error that the peer's GOAWAY named, if any.
    package private(set) var peerError: HTTP2Code?
    /// The error that this side's GOAWAY named, if any.
    package private(set) var ownError: HTTP2Code?
    /// Set when a head is so far over the limit that `receive` fails.
    package private(set) var oversizedHead: MessageError?

    private(set) var pointer: OpaquePointer?
    private let limits: MessageLimits
    private var streams: [Int32: HTTP2Stream] = [:]
    /// The stream whose header block is being read. No other frame may come in between.
    private var reading: HTTP2Stream?
    /// A frame of the gateway's own making, which goes ahead of the GOAWAY that nghttp2 is about to send.
    private var lastAnswer: [UInt8]?
    private var hasWork = false
    /// The streams that have put work off until the next `send`.
    private var awake: [HTTP2Stream] = []

    /// A server takes `acceptingStreams` streams at once. Pass nil for a client.
    package init?(limits: MessageLimits, acceptingStreams: Int?) {
        self.limits = limits
        var callbacks: OpaquePointer?
        var options: OpaquePointer?
        defer { nghttp2_session_callbacks_del(callbacks) }
        defer { nghttp2_option_del(options) }
        guard nghttp2_session_callbacks_new(&callbacks) == 0, nghttp2_option_new(&options) == 0 else {
            return nil
        }
        Self.install(callbacks)
        nghttp2_option_set_no_auto_window_update(options, 1)
        nghttp2_option_set_no_closed_streams(options, 1)
        nghttp2_option_set_max_send_header_block_length(options, 4 * limits.headBytes)
        nghttp2_option_set_max_continuations(options, 8 + 4 * limits.headBytes / Self.frameSize)
        // `HeaderBlock` and `HTTP2ResponseCheck` judge responses in its place.
        if acceptingStreams == nil { nghttp2_option_set_no_http_messaging(options, 1) }
        let make = acceptingStreams == nil ? nghttp2_session_client_new2 : nghttp2_session_server_new2
        var made: OpaquePointer?
        guard make(&made, callbacks, Unmanaged.passUnretained(self).toOpaque(), options) == 0 else {
            return nil
        }
        pointer = made
        var values = [
            (NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, Self.streamWindow),
            (NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, UInt32(clamping: limits.headBytes)),
        ]
        if let acceptingStreams {
            values.append((NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, UInt32(clamping: acceptingStreams)))
        } else {
            values.append((NGHTTP2_SETTINGS_ENABLE_PUSH, 0))
        }
        let settings = values.map { nghttp2_settings_entry(settings_id: Int32($0.rawValue), value: $1) }
        nghttp2_submit_settings(pointer, 0, settings, settings.count)
        nghttp2_session_set_local_window_size(pointer, 0, 0, Self.connectionWindow)
    }

    deinit { nghttp2_session_del(pointer) }

    package var streamCount: Int { streams.count }
    package var handlers: [any HTTP2StreamHandler] { streams.values.compactMap(\.handler) }
    /// How many streams the peer takes at once; 0 once it takes no more.
    package var streamLimit: Int {
        guard nghttp2_session_check_request_allowed(pointer) == 1 else { return 0 }
        return Int(nghttp2_session_get_remote_settings(pointer, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS))
    }
    /// The largest header list that the peer says it takes. Nil if it has named none.
    package var headerListLimit: Int? {
        let limit = nghttp2_session_get_remote_settings(pointer, NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE)
        return limit == .max ? nil : Int(limit)
    }
    package var isFinished: Bool {
        nghttp2_session_want_read(pointer) == 0 && nghttp2_session_want_write(pointer) == 0
    }

    /// Nil if the connection takes no more requests.
    package func open(_ head: HeaderList, hasBody: Bool, handler: any HTTP2StreamHandler) -> HTTP2Stream? {
        var source = Self.dataSource
        let stream = HTTP2Stream(in: self)
        stream.id = head.withPairs {
            hasBody
                ? nghttp2_submit_request(pointer, nil, $0, $1, &source, nil)
                : nghttp2_submit_request(pointer, nil, $0, $1, nil, nil)
        }
        guard stream.id > 0 else { return nil }
        stream.handler = handler
        streams[stream.id] = stream
        wake()
        return stream
    }

    /// False if the connection has to be dropped.
    package func receive(_ bytes: Bytes) -> Bool {
        defer { wake() }
        let start = bytes.baseAddress?.assumingMemoryBound(to: UInt8.self)
        return nghttp2_session_mem_recv(pointer, start, bytes.count) >= 0
            && nghttp2_session_get_outbound_queue_size(pointer) < Self.queueLimit
    }

    /// Passes frames to `write` until about `budget` bytes have gone. Returns whether it stopped for that reason.
    package func send(budget: Int, _ write: (Bytes) -> Void) -> Bool {
        hasWork = false
        let woken = exchange(&awake, with: [])
        for stream in woken { stream.prepareToSend() }
        defer { for stream in woken { stream.finishSending() } }
        var sent = 0
        while sent < budget {
            var frame: UnsafePointer<UInt8>?
            let count = nghttp2_session_mem_send(pointer, &frame)
            guard count > 0 else { return false }
            lastAnswer.take()?.withUnsafeBytes(write)
            write(Bytes(start: frame, count: count))
            sent += count
        }
        return true
    }

    package func ping() {
        nghttp2_submit_ping(pointer, 0, nil)
        wake()
    }

    /// Asks the peer to open no more streams, and still takes those that are already on their way.
    package func announceShutdown() {
        nghttp2_submit_shutdown_notice(pointer)
        wake()
    }

    /// Lets the open streams finish, and tells the peer that later ones were not begun.
    package func goAway() {
        nghttp2_submit_goaway(pointer, 0, nghttp2_session_get_last_proc_stream_id(pointer), 0, nil, 0)
        wake()
    }

    package func terminate(_ code: HTTP2Code) {
        nghttp2_session_terminate_session(pointer, code.number)
        wake()
    }

    /// The connection has gone, and every stream with it. A request that never left counts as refused.
    package func closeAllStreams() {
        reading = nil
        delegate = nil
        awake = []
        for stream in exchange(&streams, with: [:]).values {
            close(stream, code: isServer || stream.sent != .nothing ? .cancel : .refusedStream)
        }
    }

    /// A response that is whole is delivered, whatever follows it. A request that is reset before its
    /// response has left is cancelled, even if the reset names no error.
    private func close(_ stream: HTTP2Stream, code: HTTP2Code) {
        if isServer, stream.sent != .all { return stream.close(.cancel) }
        stream.close(stream.hasReceivedEnd && !isServer ? .noError : code)
    }

    private var isServer: Bool { nghttp2_session_check_server_session(pointer) != 0 }

    /// Asks the delegate for a call of `send`, in which the stream, if given, does the work that it put off.
    func wake(_ stream: HTTP2Stream? = nil) {
        guard let delegate else { return }
        if !hasWork {
            hasWork = true
            delegate.sessionHasWork()
        }
        if let stream, awake.last !== stream { awake.append(stream) }
    }

    // MARK: nghttp2's callbacks

    private func beginBlock(of id: Int32) {
        if isServer, streams[id] == nil {
            let stream = HTTP2Stream(in: self)
            stream.id = id
            streams[id] = stream
            delegate?.opened(stream)
        }
        reading = streams[id]
        reading?.block = HeaderBlock(limits: limits, strictness: isServer ? .strict : .repairing)
    }

    private func receivedField(name: Bytes, value: Bytes, flags: UInt8) -> Int32 {
        guard let stream = reading else { return 0 }
        let isNeverIndexed = UInt32(flags) & NGHTTP2_NV_FLAG_NO_INDEX.rawValue != 0
        stream.block?.add(name: name, value: value, isNeverIndexed: isNeverIndexed)
        // A little over the limit is answered; far over it is a flood, and ends the connection.
        guard stream.block?.size ?? 0 > 4 * limits.headBytes else { return 0 }
        oversizedHead = MessageError(exceeding: .headBytes(limits.headBytes))
        return NGHTTP2_ERR_CALLBACK_FAILURE.rawValue
    }

    private func sent(_ frame: UnsafePointer<nghttp2_frame>) {
        let header = frame.pointee.hd
        if let stream = streams[header.stream_id] {
            stream.noteFrameSent(endsStream: header.endsStream)
            if header.type == NGHTTP2_RST_STREAM.rawValue { stream.wasResetHere = true }
        }
        guard let error = frame.goAwayError else { return }
        ownError = error
        if isServer, error == .compressionError, let reading, reading.sent == .nothing {
            lastAnswer = UndecodableHead.answer(onStream: reading.id)
        }
    }

    private func received(_ whole: UnsafePointer<nghttp2_frame>) {
        let frame = whole.pointee.hd
        reading = nil
        if let error = whole.goAwayError { peerError = error }
        if frame.isPingAnswer { delegate?.pingAnswered() }
        guard let stream = streams[frame.stream_id] else { return }
        var block = frame.type == NGHTTP2_HEADERS.rawValue ? stream.block.take() : nil
        let endsStream = frame.endsStream
        // Only a block that ends the stream can be trailers.
        if let head = block, head.isHead || !endsStream {
            block = nil
            stream.handler?.received(head: head, endsStream: endsStream)
        }
        if endsStream { stream.receiveEnd(trailers: block) }
    }

    private static func of(_ context: UnsafeMutableRawPointer?) -> HTTP2Session? {
        context.map { Unmanaged<HTTP2Session>.fromOpaque($0).takeUnretainedValue() }
    }

    static var dataSource: nghttp2_data_provider {
        nghttp2_data_provider(source: nghttp2_data_source()) { _, id, space, capacity, flags, _, context in
            guard let stream = HTTP2Session.of(context)?.streams[id], let flags else {
                return Int(NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE.rawValue)
            }
            return stream.fill(
                UnsafeMutableRawBufferPointer(start: space, count: capacity), flags: &flags.pointee)
                ?? Int(NGHTTP2_ERR_DEFERRED.rawValue)
        }
    }

    private static func install(_ callbacks: OpaquePointer?) {
        nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks) { _, frame, context in
            if let frame { HTTP2Session.of(context)?.beginBlock(of: frame.pointee.hd.stream_id) }
            return 0
        }
        nghttp2_session_callbacks_set_on_header_callback(callbacks) {
            _, _, name, nameCount, value, valueCount, flags, context in
            HTTP2Session.of(context)?.receivedField(
                name: Bytes(start: name, count: nameCount), value: Bytes(start: value, count: valueCount),
                flags: flags) ?? 0
        }
        // A request's field that nghttp2 would silently leave out. `HeaderBlock` trims it, or refuses it by name.
        nghttp2_session_callbacks_set_on_invalid_header_callback(callbacks) {
            _, _, nameStart, nameCount, valueStart, valueCount, flags, context in
            let name = Bytes(start: nameStart, count: nameCount)
            let value = Bytes(start: valueStart, count: valueCount)
            // nghttp2 has not taken note of the field, so it would not hold the body to such a length.
            guard Fields.role(of: name, value: value) == .ordinary else {
                return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE.rawValue
            }
            return HTTP2Session.of(context)?.receivedField(name: name, value: value, flags: flags) ?? 0
        }
        nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks) { _, frame, context in
            if let frame { HTTP2Session.of(context)?.received(frame) }
            return 0
        }
        nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks) {
            pointer, _, id, data, count, context in
            nghttp2_session_consume_connection(pointer, count)
            HTTP2Session.of(context)?.streams[id]?.receive(Bytes(start: data, count: count))
            return 0
        }
        nghttp2_session_callbacks_set_on_frame_send_callback(callbacks) { _, frame, context in
            if let frame { HTTP2Session.of(context)?.sent(frame) }
            return 0
        }
        nghttp2_session_callbacks_set_on_stream_close_callback(callbacks) { _, id, number, context in
            guard let session = HTTP2Session.of(context), let stream = session.streams.removeValue(forKey: id)
            else { return 0 }
            session.close(stream, code: HTTP2Code(number: number))
            session.delegate?.closed(stream, code: HTTP2Code(number: number))
            return 0
        }
    }
}

extension UnsafePointer<nghttp2_frame> {
    fileprivate var goAwayError: HTTP2Code? {
        guard pointee.hd.type == NGHTTP2_GOAWAY.rawValue, pointee.goaway.error_code != 0 else { return nil }
        return HTTP2Code(number: pointee.goaway.error_code)
    }
}

extension nghttp2_frame_hd {
    fileprivate var isPingAnswer: Bool {
        type == NGHTTP2_PING.rawValue && UInt32(flags) & NGHTTP2_FLAG_ACK.rawValue != 0
    }

    fileprivate var endsStream: Bool {
        (type == NGHTTP2_HEADERS.rawValue || type == NGHTTP2_DATA.rawValue)
            && UInt32(flags) & NGHTTP2_FLAG_END_STREAM.rawValue != 0
    }
}
