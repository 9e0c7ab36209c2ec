import EventLoop

/// One request's wait for its rule's limits. However many queues it stands in, `max_wait` covers them all.
package final class Turn {
    /// The time that it has spent in queues.
    var millisecondsWaited: Int64 = 0
    private(set) var isCancelled = false
    /// Whether `cancel` has ended a wait. The refusal that the wait throws is then nobody's fault.
    package internal(set) var hasLeftQueue = false
    let changed = AsyncCondition()
    /// Its permit under the rate, and the timer that gives that back. Nil once the timer has run.
    private var counted: (permit: Permit, expiry: Timer)?
    private var isUnsent = false

    package init() {}

    /// For a caller that has gone, so that it takes nobody's place.
    package func cancel() {
        isCancelled = true
        changed.notify()
    }

    /// For a request that was given a connection and must be prepared again, so that it does not queue twice.
    package func noteUnsent() { isUnsent = true }

    /// Keeps a permit for as long as the request counts against the rate.
    func count(_ permit: Permit, for window: Duration, on loop: EventLoop) {
        let expiry = loop.after(window) { [self] in
            counted = nil
            permit.release()
        }
        counted = (permit, expiry)
        isUnsent = false
    }

    /// Takes back the permit of a request that has not left after all.
    func reclaimPermit(under quota: Quota) -> Permit? {
        guard isUnsent, let (permit, expiry) = counted, permit.quota.gate === quota.gate else { return nil }
        expiry.cancel()
        counted = nil
        return permit
    }
}
