import HTTP
import Support
import TLS

/// One request on a caller's HTTP/2 connection.
final class HTTP2CallerStream: CallerStream, HTTP2StreamHandler {
    private let stream: HTTP2Stream
    private let connection: HTTP2Caller
    /// Nil before the request's head, and after the exchange has ended.
    private(set) var exchange: Exchange?
    private var hasHead = false

    init(_ stream: HTTP2Stream, on connection: HTTP2Caller) {
        self.stream = stream
        self.connection = connection
    }

    // MARK: The stream's calls

    func received(head block: HeaderBlock, endsStream: Bool) {
        hasHead = true
        do {
            let head = try block.request(endsStream: endsStream)
            guard connection.exchangeBegins() else { return stream.reset(.refusedStream) }
            let exchange = Exchange(head, from: self, in: connection.session)
            self.exchange = exchange
            exchange.start()
        } catch {
            connection.session.recordUnreadableHead(status: error.status)
            answer(LocalResponse(error), to: nil)
        }
    }

    func received(data: Bytes) { exchange?.forward(body: data) }

    func receivedEnd(trailers: Result<Fields?, MessageError>) {
        do { exchange?.forwardEnd(trailers: try trailers.get()) } catch { exchange?.fail(.malformed(error)) }
    }

    func writabilityChanged(_ isWritable: Bool) { exchange?.callerWritabilityChanged(isWritable) }

    func streamClosed(_ code: HTTP2Code) {
        // nghttp2 resets a stream by itself if its head breaks HTTP/2's own rules.
        if !hasHead { connection.session.recordUnreadableHead(status: nil) }
        exchange?.abandon()
        leave(wasCancelled: true)
    }

    // MARK: The exchange's calls

    func setReading(_ isReading: Bool) { stream.setReading(isReading) }

    func send(_ head: ResponseHead) {
        if head.isInterim {
            stream.send(interim: HeaderList(head))
        } else {
            stream.send(response: HeaderList(head))
        }
    }

    func send(body: Bytes) { stream.write(body) }
    func sendEnd(trailers: Fields?) { stream.end(trailers: trailers) }

    func exchangeEnded(isRequestWhole: Bool) {
        stream.discardTheRest()
        leave()
    }

    func answer(_ response: LocalResponse, to method: RequestHead.Method?) {
        stream.send(response: HeaderList(response))
        if method != .head { Array(response.body.utf8).withUnsafeBytes(stream.write) }
        stream.end(trailers: nil)
        exchangeEnded(isRequestWhole: false)
    }

    func cut(_ code: HTTP2Code) {
        stream.resetAfterSending(code)
        leave()
    }

    /// HTTP/2 has no Upgrade field to ask with.
    func switchProtocols(_ head: ResponseHead) -> Channel? {
        cut(.protocolError)
        return nil
    }

    private func leave(wasCancelled: Bool = false) {
        guard exchange != nil else { return }
        exchange = nil
        connection.exchangeEnded(wasCancelled: wasCancelled)
    }
}
