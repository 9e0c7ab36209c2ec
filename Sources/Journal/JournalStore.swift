import Addresses
import Support

/// Where the journal is kept. A store is used by one thread at a time, and its calls block.
package protocol JournalStore: AnyObject {
    /// Stores all of a batch, durably, or none of it. Storing it again changes nothing, so a batch whose
    /// fate is unknown can be repeated.
    func append(_ records: [ViolationRecord], chains: [SeenChain]) throws(Problem)

    /// Visits, oldest first, the matching records that were stored after `position`. Returns the position
    /// from which the next call misses none and repeats none.
    @discardableResult
    func readViolations(
        matching filter: ViolationFilter, after position: JournalPosition?, _ visit: (ViolationRecord) -> Void
    ) throws(Problem) -> JournalPosition

    /// By host and port, and for each the latest first.
    func seenChains(of host: HostName?, since: Timestamp?) throws(Problem) -> [SeenChain]

    /// Removes the oldest of whatever is beyond the bounds.
    func prune(to retention: Retention, at now: Timestamp) throws(Problem)
}

/// A place in the order of storing, which is not quite the order of time.
package struct JournalPosition: Hashable, Sendable {
    let sequence: Int64
}

/// A record must meet every condition that is set.
package struct ViolationFilter: Sendable {
    package var id: ViolationID?
    package var since: Timestamp?
    package var host: HostName?
    package var port: UInt16?
    package var kind: ViolationKind?

    package init(
        id: ViolationID? = nil, since: Timestamp? = nil, host: HostName? = nil, kind: ViolationKind? = nil
    ) {
        self.id = id
        self.since = since
        self.host = host
        self.kind = kind
    }
}

/// How much the journal keeps.
package struct Retention: Hashable, Sendable {
    package var age = Duration.days(90)
    /// Of the whole journal. Seen chains may take a quarter of it.
    package var bytes = 512 << 20
    /// For one host and port. Those that passed and those refused are counted apart, so that an impostor
    /// cannot push out what `pins test` relies on.
    package var chainsPerEndpoint = 64

    package init() {}
}
