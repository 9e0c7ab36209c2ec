import HTTP
import Support

/// The way to an origin for one exchange: a whole HTTP/1.1 connection, or a stream of an HTTP/2 one.
/// It is given back by itself when both request and response are whole.
package protocol OriginStream: AnyObject {
    var link: OriginLink { get }
    /// False once its connection has ended. Ask before sending on a stream that was held across a wait.
    var isOpen: Bool { get }

    func send(_ head: RequestHead, edits: RequestEdits, to receiver: any ResponseReceiver)
    func send(body: Bytes)
    func sendEnd(trailers: Fields?)
    func setReading(_ isReading: Bool)
    /// Gives back a stream on which nothing has been sent.
    func release()
    /// Ends the exchange, and drops whatever is unsent. The receiver is not told.
    func close()
}

/// What is known of a request whose response did not come whole.
package enum RequestFate: Sendable {
    /// The origin may have acted on it.
    case unknown
    /// The connection had been idle, and closed without a byte of response.
    case metStaleConnection
    /// The origin promises that it did nothing with it.
    case unprocessed
    /// The origin reset the stream, and may have acted on the request.
    case reset(HTTP2Code)
}

/// Who gets an origin's response, as it comes.
package protocol ResponseReceiver: AnyObject {
    /// Any number of interim heads, then the final one.
    func receive(_ head: ResponseHead)
    func receive(body: Bytes)
    func receiveEnd(trailers: Fields?)
    /// The origin has agreed to WebSocket, and the connection is now the receiver's.
    func receive(switching head: ResponseHead, on link: OriginLink)
    func originFailed(_ refusal: Refusal, fate: RequestFate)
    func originWritabilityChanged(_ isWritable: Bool)
}

/// What a request asks of the connection that carries it.
package struct RequestNeeds: Sendable {
    /// Whether it could be sent again, should it meet the origin's idle time-out on the wire.
    package var isReplayable: Bool
    package var needsHTTP1 = false
    package var needsNewConnection = false
    /// The head's size as HTTP/2 counts it. A head that an origin may refuse by ending the connection gets one to itself.
    package var headerListSize = 0

    package init(isReplayable: Bool) { self.isReplayable = isReplayable }

    package init(of head: RequestHead) {
        isReplayable = head.isReplayable
        needsHTTP1 = head.opensWebSocket
        headerListSize = head.fields.headerListSize
    }
}
