import HTTP
import Support
import TLS

/// The caller's side of one exchange, in either version of HTTP.
protocol CallerStream: AnyObject {
    /// Whether the request's body should come.
    func setReading(_ isReading: Bool)
    func send(_ head: ResponseHead)
    func send(body: Bytes)
    func sendEnd(trailers: Fields?)

    // One of these is the last call.

    /// The response is whole. The rest of a request that is not will not be read.
    func exchangeEnded(isRequestWhole: Bool)
    func answer(_ response: LocalResponse, to method: RequestHead.Method?)
    /// Ends the response in a way that cannot be taken for its end.
    func cut(_ code: HTTP2Code)
    /// Agrees to WebSocket, and gives up the connection.
    func switchProtocols(_ head: ResponseHead) -> Channel?
}
