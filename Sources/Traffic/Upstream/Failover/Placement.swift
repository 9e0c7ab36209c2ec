import EventLoop
import Synchronization

/// Where a connection stands among the several that its host has. A host with one address needs none.
final class Placement {
    /// When a place last answered a request, on any loop's connections.
    final class LastAnswer: Sendable {
        private let milliseconds = Atomic<Int64>(0)
        private let missesSince = Atomic(0)

        var moment: Moment { Moment(milliseconds: milliseconds.load(ordering: .relaxed)) }

        func note(at now: Moment) {
            milliseconds.store(now.milliseconds, ordering: .relaxed)
            missesSince.store(0, ordering: .relaxed)
        }

        /// Returns how many requests have gone unanswered since that answer.
        func addMiss() -> Int { missesSince.add(1, ordering: .relaxed).newValue }
    }

    /// One or two requests in a row may go unanswered through a fault of their own.
    private static let missLimit = 3

    let place: FailoverState.Place
    let lastAnswer: LastAnswer
    private let partner: Partner
    private let upstream: Upstream
    /// The partner's revision when the place was last the one to use.
    private var revision: Int

    init(_ failover: Failover, of plan: RoutePlan) {
        place = failover.place
        lastAnswer = plan.partner.lastAnswer(at: place)
        partner = plan.partner
        upstream = failover.connector.upstream
        revision = failover.revision
    }

    /// False once the place is down and another is not, or once a preferred endpoint is back.
    var isPreferred: Bool {
        guard partner.revision != revision else { return true }
        let state = partner.state
        guard state.isPreferred(place) else { return false }
        revision = state.revision
        return true
    }

    /// A place that shakes hands, and then leaves one request after another unanswered, counts as stalled.
    func noteUnanswered(_ refusal: Refusal, under admission: Admission) {
        if lastAnswer.addMiss() >= Self.missLimit { stall(refusal, under: admission) }
    }

    /// A request has waited this long in vain. If others were answered lately, only that request was slow.
    func noteStall(of wait: Duration, _ refusal: Refusal, under admission: Admission) {
        if lastAnswer.moment + wait / 2 <= upstream.loop.now { stall(refusal, under: admission) }
    }

    private func stall(_ refusal: Refusal, under admission: Admission) {
        let now = upstream.loop.now
        upstream.noteFailure(refusal, .stalled, at: place, of: partner, dialledAt: now, under: admission)
    }
}
