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

    // An exchange ends with exactly one of the calls below.

    /// The response is whole. If the request is not, the rest of it will not be read.
    func exchangeEnded(isRequestWhole: Bool)
    /// Sends an answer of the gateway's own, in place of a response that has not begun.
    func answer(_ response: LocalResponse, to method: RequestHead.Method?)
    /// Ends the response in a way that cannot be taken for its end.
    func cut(_ code: HTTP2Code)
    /// Agrees to WebSocket, and gives up the connection.
    func switchProtocols(_ head: ResponseHead) -> Channel?
}
