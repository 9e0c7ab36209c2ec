import Addresses
import EventLoop
import Policy
import Support

/// What an exchange carried. The raw values are in the access log and the usage record.
package enum ExchangeKind: String, Sendable {
    /// A caller's HTTP request.
    case request
    /// A connection that ended before it carried a request or became a relay.
    case tunnel
    /// A relay of bytes, inside the gateway's own TLS connection to the origin.
    case bytes
    case passthrough
    /// A request of the gateway's own, such as one for a token.
    case gateway
}

/// How one request, relay or tunnel went. The access log, the metrics, the spans and the usage record read
/// nothing else. It has no query and no header.
package struct ExchangeRecord: Sendable {
    /// What a request took to its origin.
    package struct Carried: Sendable {
        /// The names of its credentials.
        package var credentials: [String] = []
        package var signatories: [Signatory] = []
        /// Whether an entry of `requests` with `action: report` let it pass.
        package var isReported = false
    }

    package var kind: ExchangeKind
    package var times: ExchangeTimes
    /// When it ended, by the wall clock.
    package var time: Timestamp?
    /// Nil for the gateway's own calls.
    package let client: SocketAddress?
    package var caller: CallerName?
    /// Nil if the caller never said where it was going.
    package var endpoint: Endpoint?
    /// Where it is counted. Nil if it has no endpoint, or one that the rules deny.
    package var partner: PartnerMeter?
    /// The address of the connection that carried it. Nil if there was none, or a parent proxy chose it.
    package var address: SocketAddress?
    package var identity: String?
    package var carried = Carried()
    /// Nil for a relay of bytes.
    package var method: String?
    /// Nil for a relay of bytes, and for a tunnel.
    package var path: String?
    /// Whether it went, or would have gone, under TLS.
    package var usesTLS = true
    /// Nil for a relay of bytes, and for a request that was cut before it had an answer.
    package var status: Int?
    /// The refusal's name, if the gateway answered or cut it.
    package var refusal: String?
    package var trace: Trace?
    /// The bytes of body that came from the caller.
    package var bytesUp = 0
    /// The bytes of body that went to the caller.
    package var bytesDown = 0

    package init(_ kind: ExchangeKind, client: SocketAddress?, began: Moment) {
        self.kind = kind
        self.client = client
        times = ExchangeTimes(began: began)
    }
}
