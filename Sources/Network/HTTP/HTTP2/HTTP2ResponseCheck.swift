/// Holds an HTTP/2 response to its order and its stated length. nghttp2 is told not to, because it would also
/// refuse fields that are merely untidy, and not say which.
package struct HTTP2ResponseCheck {
    private enum State {
        case awaitingHead
        /// `remaining` is nil where no length was stated.
        case body(remaining: Int?)
    }

    private var state = State.awaitingHead

    package init() {}

    package mutating func headCame(_ head: ResponseHead, endsStream: Bool) throws(MessageError) {
        guard case .awaitingHead = state else { throw MessageError("a second head followed the final one") }
        guard head.status != 101 else { throw MessageError("HTTP/2 does not allow the status 101") }
        if !head.isInterim {
            let length: Int? = if case .length(let stated) = head.framing { stated } else { nil }
            state = .body(remaining: length)
        }
        if endsStream { try endCame() }
    }

    package mutating func dataCame(count: Int) throws(MessageError) {
        guard case .body(let remaining) = state else { throw MessageError("data came before the final head") }
        guard let remaining else { return }
        guard count <= remaining else {
            throw MessageError("the body is longer than its Content-Length or its status allows")
        }
        state = .body(remaining: remaining - count)
    }

    package func endCame() throws(MessageError) {
        guard case .body(let remaining) = state else { throw MessageError("it ended without a final head") }
        guard remaining ?? 0 == 0 else { throw MessageError("the body is shorter than its Content-Length") }
    }
}
