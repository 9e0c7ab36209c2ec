import Support

/// Decides from a child's reports whether the child is idle, busy or hung.
struct ChildHealth {
    /// The longest gap between heartbeats. It is as long as the proxy waits for a signature.
    static let silenceLimit = Duration.seconds(10)
    /// The longest that one order may take. Loading a large configuration, or unlocking a token, is slow.
    static let orderLimit = Duration.seconds(60)

    private var unansweredOrders = 0
    /// The time since the child's last report. Nil until the first, since a starting child has no heartbeat.
    private var silence: Duration?
    /// The time spent on the oldest unanswered order.
    private var timeOnOrder = Duration.zero
    private var countedUpTo: ContinuousClock.Instant

    init(at now: ContinuousClock.Instant) { countedUpTo = now }

    var status: ChildStatus {
        if let silence, silence > Self.silenceLimit {
            return .hung("it gave no sign of life for \(Self.silenceLimit.withUnit)")
        }
        if timeOnOrder > Self.orderLimit {
            return .hung("it did not carry out an order within \(Self.orderLimit.withUnit)")
        }
        return unansweredOrders == 0 ? .idle : .busy
    }

    /// A long gap between calls counts as one second. The supervisor was not running during such a gap, as
    /// when the machine is suspended, so the child may not have been running either.
    mutating func countTime(upTo now: ContinuousClock.Instant) {
        let elapsed = min(now - countedUpTo, .seconds(1))
        countedUpTo = now
        silence = silence.map { $0 + elapsed }
        if unansweredOrders > 0 { timeOnOrder += elapsed }
    }

    mutating func noteOrder(at now: ContinuousClock.Instant) {
        // Time that passed while the child was idle must not count against the new order.
        if unansweredOrders == 0 { countTime(upTo: now) }
        unansweredOrders += 1
    }

    mutating func note(_ report: ControlLink.Report) {
        silence = .zero
        guard report == .done else { return }
        unansweredOrders = max(0, unansweredOrders - 1)
        timeOnOrder = .zero
    }
}

enum ChildStatus: Equatable {
    /// The child has carried out every order.
    case idle
    /// The child has yet to answer an order.
    case busy
    /// The text says how the supervisor can tell.
    case hung(String)
    /// The child has closed its link, usually by ending.
    case closed
}
