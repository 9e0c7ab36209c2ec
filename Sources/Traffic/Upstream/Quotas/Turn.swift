import EventLoop

/// One request's wait for its rule's limits. However many queues it stands in, `max_wait` covers them all.
package final class Turn {
    /// The time that it has spent in queues.
    var millisecondsWaited: Int64 = 0
    private(set) var isCancelled = false
    let changed = AsyncCondition()

    package init() {}

    /// For a caller that has gone, so that it takes nobody's place.
    package func cancel() {
        isCancelled = true
        changed.notify()
    }
}
