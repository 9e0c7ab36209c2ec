// The journal keeps every `Violation`, and every certificate chain that an origin served (`Sighting`).
// It also keeps the usage record, which counts by the hour who went where with which keys (`UsageRow`).
// Event loops hand these to a `JournalWriter`, which stores them from its own thread in a `JournalStore`.
// `SQLiteJournal` is that store, and seals each record under a `JournalKey` so that edits show.
// In a fleet, `FleetJournal` relays the records to and from PostgreSQL.

import Addresses
import Support
import Telemetry

/// The part of a store that the writer needs.
package protocol JournalIntake: AnyObject {
    /// Stores all of a batch, durably, or none of it. Storing a batch twice changes nothing, so a call
    /// whose result is unknown can be repeated.
    func append(_ records: [ViolationRecord], chains: [SeenChain]) throws(Problem)

    /// Stores each row, unless the store has a later copy of it.
    func append(usage rows: [UsageRow]) throws(Problem)

    /// Removes the oldest records, chains and usage until the store is within `retention`. Stops after about
    /// `limit` records, so that new ones need not wait, and returns whether it finished.
    @discardableResult
    func prune(to retention: Retention, at now: Timestamp, limit: Int) throws(Problem) -> Bool
}

/// Where the journal is kept. A store is used by one thread at a time, and its calls block.
package protocol JournalStore: JournalIntake {
    /// Visits, oldest first, the matching records that were stored after `position`. Returns the position
    /// from which the next call misses none and repeats none.
    @discardableResult
    func readViolations(
        matching filter: ViolationFilter, after position: JournalPosition?, _ visit: (ViolationRecord) -> Void
    ) throws(Problem) -> JournalPosition

    /// The chains that origins served, ordered by host and port, and then with the latest first.
    func seenChains(of host: HostName?, since: Timestamp?) throws(Problem) -> [SeenChain]

    /// The endpoints that served a chain, the most recently seen first. This parses no certificate.
    func seenEndpoints(since: Timestamp, limit: Int) throws(Problem) -> [SeenEndpoint]

    /// The matching occurrences, summed by host and kind, the most frequent first.
    func totals(matching filter: ViolationFilter) throws(Problem) -> [ViolationTotal]

    /// The matching occurrences in each of `count` spans, which begin at `start` and last `step` each.
    func timeline(matching filter: ViolationFilter, from start: Timestamp, step: Duration, count: Int)
        throws(Problem) -> [TimelineBucket]

    /// The matching usage, with one sum for each `Use` and span. It is ordered by hour if the span is an hour,
    /// and then by caller, host and port.
    func usage(matching filter: UsageFilter, summedOver span: UsageSpan) throws(Problem) -> [Usage]

    /// The position just after the last record that was ever stored.
    func end() throws(Problem) -> JournalPosition

    /// The next records after `position`, in the order in which they were stored.
    func entries(after position: JournalPosition, limit: Int) throws(Problem) -> [JournalEntry]

    /// A bookmark records how far one sink has read. This deletes the bookmarks that are not in `names`,
    /// and puts each new one at the end of the journal.
    func keepBookmarks(named names: Set<String>) throws(Problem)

    /// The bookmark's position, or the end of the journal if there is no such bookmark.
    func bookmark(named name: String) throws(Problem) -> JournalPosition

    func moveBookmark(named name: String, to position: JournalPosition) throws(Problem)

    /// Checks every seal. `earlier` is a head from an earlier check, which the chain must still pass through.
    func verify(under key: JournalKey, passingThrough earlier: JournalLink?) throws(Problem) -> JournalVerdict
}

/// A place in the order of storing, which is not quite the order of time.
package struct JournalPosition: Hashable, Sendable {
    let sequence: Int64

    /// How many records were stored after `earlier`, up to here.
    package func distance(from earlier: JournalPosition) -> Int { Int(max(0, sequence - earlier.sequence)) }
}

/// A record, and the position just after it.
package struct JournalEntry: Sendable {
    package let record: ViolationRecord
    package let position: JournalPosition
}

/// Selects records. A record must meet every condition that is set.
package struct ViolationFilter: Sendable {
    package var id: ViolationID?
    package var since: Timestamp?
    package var host: HostName?
    package var port: UInt16?
    package var kind: ViolationKind?
    package var until: Timestamp?
    package var action: Violation.Action?
    package var caller: String?
    /// A part of the host's or the caller's name, in lower case.
    package var text: String?
    /// Selects only this many records, the newest. A read that goes on from a position ignores the limit.
    package var limit: Int?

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
    /// The size of the whole journal. Seen chains may take a quarter of that, and usage another quarter.
    package var bytes = 512 << 20
    /// How many chains to keep for one host and port. Accepted and refused chains are counted separately,
    /// so that an impostor cannot push out the chains that `pins test` relies on.
    package var chainsPerEndpoint = 64

    package init(age: Duration? = nil, bytes: Int? = nil) {
        self.age = age ?? self.age
        self.bytes = bytes ?? self.bytes
    }
}
