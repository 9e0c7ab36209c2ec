import EventLoop

/// Decides when to PING an HTTP/2 origin, and when to give its connection up. Callers often cancel before
/// any time-out passes, so without this a dead connection would go on taking their requests.
struct Liveness {
    enum Action: Equatable {
        case ping
        /// Send new requests elsewhere. Those under way may yet be answered.
        case retire(isPingUnanswered: Bool)
        /// Fail the requests that are under way.
        case abort
    }

    private enum State {
        /// The origin has shown that it reads what it is sent.
        case alive
        case awaitingAnswer(since: Moment)
        case pinged(at: Moment)
        case unresponsive
    }

    /// How long a request goes unanswered before a PING asks why.
    static let pingDelay = Duration.seconds(1)
    /// How long a PING goes unanswered before the connection is retired.
    static let retireDelay = Duration.seconds(2)
    /// gRPC servers close the connection of a client that pings more often than this between their messages.
    static let pingsBetweenMessages = 2

    private var state = State.alive
    private var pingsSinceMessage = 0

    var isUnresponsive: Bool { if case .unresponsive = state { true } else { false } }

    /// A request's head has been written.
    mutating func sent(at now: Moment) {
        if case .alive = state { state = .awaitingAnswer(since: now) }
    }

    /// A head or data has come, which may belong to a request that the origin read long ago.
    mutating func receivedMessage() { pingsSinceMessage = 0 }

    /// A response's head or a PING's answer has come.
    mutating func receivedAnswer() { state = .alive }

    /// `lastProgress` is when bytes last moved on the connection, in either direction.
    mutating func tick(at now: Moment, lastProgress: Moment, pingTimeout: Duration) -> Action? {
        switch state {
        case .alive:
            return nil
        case .awaitingAnswer(let since) where pingsSinceMessage < Self.pingsBetweenMessages:
            guard since + Self.pingDelay <= now else { return nil }
            pingsSinceMessage += 1
            state = .pinged(at: now)
            return .ping
        case .awaitingAnswer(let since):
            guard since + Self.pingDelay + Self.retireDelay <= now else { return nil }
            state = .alive
            return .retire(isPingUnanswered: false)
        case .pinged(let time):
            guard time + min(Self.retireDelay, pingTimeout) <= now else { return nil }
            state = .unresponsive
            return .retire(isPingUnanswered: true)
        case .unresponsive:
            return lastProgress + pingTimeout <= now ? .abort : nil
        }
    }
}
