import EventLoop
import Support

/// A part of the time before a caller has its answer.
package enum ExchangePhase: Int, CaseIterable, Sendable {
    /// Inside the gateway: for a token, a signature, a turn under `limits`, or another request's dial.
    case wait
    case dns
    /// The TCP connection, and any exchange with a parent proxy or before STARTTLS.
    case connect
    /// The TLS handshake with the origin, and judging its chain.
    case handshake
    /// From when the request began to leave until the head of its answer.
    case response
    /// All of the others together.
    case total

    package var name: String {
        switch self {
        case .wait: "wait"
        case .dns: "dns"
        case .connect: "connect"
        case .handshake: "handshake"
        case .response: "response"
        case .total: "total"
        }
    }
}

/// When each part of an exchange ended. A part that was never reached is nil.
package struct ExchangeTimes: Sendable {
    /// The request's head had arrived.
    package let began: Moment
    /// The caller was known, and the request had passed its steps.
    package var prepared: Moment?
    /// A connection to the origin was ready.
    package var connected: Moment?
    /// The head of the answer had come, from the origin or from the gateway.
    package var answered: Moment?
    package var ended: Moment?
    /// The dials that were made for it. Empty if it found a connection in the pool.
    package var dialSteps: [DialTimeline.Step] = []
    /// For the first request in a tunnel, the time in which the tunnel's origin was reached.
    private var tunnelOpening: ClosedRange<Moment>?

    package init(began: Moment) { self.began = began }

    /// When its caller began to wait.
    package var start: Moment { tunnelOpening?.lowerBound ?? began }
    /// From its own head, whatever came before.
    package var millisecondsToAnswer: Int64? { answered?.milliseconds(since: began) }
    package var millisecondsInAll: Int64? { ended.map(milliseconds(until:)) }

    /// Counts the opening of the tunnel as a part of this request, whose caller had to wait for it.
    package mutating func include(openingOfTunnel tunnel: ExchangeTimes) {
        tunnelOpening = tunnel.began...max(tunnel.began, tunnel.connected ?? tunnel.began)
        dialSteps = tunnel.dialSteps
    }

    /// Visits each phase that took place, with its length. A phase that several dials repeated is their sum.
    package func forEachPhase(_ visit: (ExchangePhase, _ milliseconds: Int64) -> Void) {
        guard let end = answered ?? ended ?? connected else { return }
        var wait = milliseconds(until: connected ?? end)
        if !dialSteps.isEmpty {
            for phase in [ExchangePhase.dns, .connect, .handshake] {
                let steps = dialSteps.filter { $0.phase == phase }
                let length = steps.reduce(0) { $0 + $1.ended.milliseconds(since: $1.began) }
                if !steps.isEmpty { visit(phase, length) }
                wait -= length
            }
        }
        visit(.wait, max(0, wait))
        if prepared != nil, let connected { visit(.response, end.milliseconds(since: connected)) }
        // What was never sent as a request is ready once it is connected, however long it then stays open.
        visit(.total, milliseconds(until: prepared == nil ? connected ?? end : end))
    }

    /// The time between a tunnel's opening and its first request is the caller's own, and is left out.
    private func milliseconds(until end: Moment) -> Int64 {
        let opening = tunnelOpening.map { $0.upperBound.milliseconds(since: $0.lowerBound) } ?? 0
        return opening + end.milliseconds(since: began)
    }
}
