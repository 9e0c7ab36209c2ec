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
    /// How long an open stream is silent before a PING asks whether its connection is still there.
    static let quietDelay = Duration.seconds(5)
    /// The same for each further PING in that silence. gRPC servers take one this often without complaint.
    static let longQuietDelay = Duration.minutes(5) + .seconds(5)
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
    mutating func tick(at now: Moment, lastProgress: Moment, hasStreams: Bool, pingTimeout: Duration)
        -> Action?
    {
        switch state {
        case .alive:
            let delay = pingsSinceMessage == 0 ? Self.quietDelay : Self.longQuietDelay
            return hasStreams && lastProgress + delay <= now ? ping(at: now) : nil
        case .awaitingAnswer(let since) where pingsSinceMessage < Self.pingsBetweenMessages:
            return since + Self.pingDelay <= now ? ping(at: now) : nil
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

    private mutating func ping(at now: Moment) -> Action {
        pingsSinceMessage += 1
        state = .pinged(at: now)
        return .ping
    }
}
