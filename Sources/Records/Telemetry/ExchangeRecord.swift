import Addresses
import EventLoop
import Policy
import Support

/// How one request, relay or refused tunnel went. The access log and the metrics read nothing else.
/// It has no query and no header.
package struct ExchangeRecord: Sendable {
    /// When each phase ended. A phase that was never reached is nil.
    package struct Times: Sendable {
        /// The request's head had arrived.
        package let began: Moment
        /// The caller was known, and the request had passed its steps.
        package var prepared: Moment?
        /// A connection to the origin was ready.
        package var connected: Moment?
        /// The head of the answer had come, from the origin or from the gateway.
        package var answered: Moment?
        package var ended: Moment?

        package var millisecondsToAnswer: Int64? { answered?.milliseconds(since: began) }
        package var millisecondsInAll: Int64? { ended?.milliseconds(since: began) }
    }

    package var times: Times
    /// When it ended, by the wall clock.
    package var time: Timestamp?
    package let client: SocketAddress
    package var caller: CallerName?
    /// Nil if the caller never said where it was going.
    package var endpoint: Endpoint?
    package var identity: String?
    /// Nil for a relay of bytes.
    package var method: String?
    /// Nil for a relay of bytes, and for a tunnel.
    package var path: String?
    /// Nil for a relay of bytes, and for a request that was cut before it had an answer.
    package var status: Int?
    /// The refusal's name, if the gateway answered or cut it.
    package var refusal: String?
    /// The bytes of body that came from the caller.
    package var bytesUp = 0
    /// The bytes of body that went to the caller.
    package var bytesDown = 0

    package init(client: SocketAddress, began: Moment) {
        self.client = client
        times = Times(began: began)
    }
}
