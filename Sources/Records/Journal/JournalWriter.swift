import Dispatch
import Support
import Synchronization
import Telemetry

/// Takes violations, sightings and usage from event loops, and stores them from a thread of its own. Nothing
/// here but `init` and `close` waits for the disk.
package final class JournalWriter: Sendable {
    private let inbox = JournalInbox()
    private let finished = DispatchGroup()
    private let keepsUsage = Atomic(true)

    /// The one folder that the journal writes in.
    package static func folder(in state: FilePath) -> FilePath { SQLiteJournal.folder(in: state) }

    package convenience init(
        at location: JournalLocation, key: JournalKey, retention: Retention = Retention()
    ) throws(Problem) {
        try self.init(store: location.intake(sealingWith: key), retention: retention)
    }

    package init(
        store: sending any JournalIntake, retention: Retention = Retention(), log: ServerLog = .standardError
    ) throws(Problem) {
        let finished = finished
        var writeLoop: JournalWriteLoop? = JournalWriteLoop(
            inbox: inbox, store: store, retention: retention, log: log)
        finished.enter()
        do {
            try startBackgroundThread(named: "journal") {
                writeLoop?.run()
                // Releasing the loop closes the store, which must happen before `close` returns.
                writeLoop = nil
                finished.leave()
            }
        } catch {
            finished.leave()
            throw error
        }
    }

    deinit { inbox.close() }

    package var counts: JournalCounts { inbox.counts }

    package func limitQueue(toBytes limit: Int) { inbox.capacity = limit }

    /// Returns the id of the record that counts this occurrence.
    @discardableResult
    package func record(_ violation: Violation) -> ViolationID { inbox.add(violation) }

    package func saw(_ sighting: Sighting) { inbox.add(sighting) }

    package func count(_ usage: [Usage]) { if keepsUsage.load(ordering: .relaxed) { inbox.add(usage) } }

    package func setKeepingUsage(_ isOn: Bool) { keepsUsage.store(isOn, ordering: .relaxed) }

    /// Stores what is still queued, and closes the store. Gives up after 30 seconds if the disk hangs.
    package func close() {
        inbox.close()
        _ = finished.wait(timeout: .now() + .seconds(30))
    }
}
