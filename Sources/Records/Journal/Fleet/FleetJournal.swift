import Database
import Glibc
import Support

/// A replica's part in the fleet's journal, for one thread. The proxy writes the replica's own journal as
/// ever, and readers use a local copy of the fleet's. So neither waits for the database, or can reach it.
package final class FleetJournal {
    private let copy: SQLiteJournal
    private let shared: PostgresJournal
    private let ownToCopy: JournalRelay<SQLiteJournal, SQLiteJournal>
    private let ownToShared: JournalRelay<SQLiteJournal, PostgresJournal>
    private let sharedToCopy: JournalRelay<PostgresJournal, SQLiteJournal>

    /// What stands for `state` to a reader of the copy.
    package static func copy(in state: FilePath) -> FilePath {
        SQLiteJournal.folder(in: state).resolving("fleet")
    }

    /// A new one carries every chain once, which a reader of violations can do without.
    package init(state: FilePath, server: PostgresServer, withChains: Bool = true) throws(Problem) {
        let own = try SQLiteJournal(state: state)
        copy = try SQLiteJournal(state: Self.copy(in: state))
        shared = try PostgresJournal(on: server)
        var host = [UInt8](repeating: 0, count: 256)
        gethostname(&host, host.count - 1)
        // Two replicas of one name would only carry some records again.
        let replica = "\(String(decoding: host.prefix { $0 != 0 }, as: UTF8.self)):\(state.absolute)"
        ownToCopy = JournalRelay(named: "own", from: own, to: copy, withChains: withChains)
        ownToShared = JournalRelay(named: replica, from: own, to: shared, withChains: withChains)
        sharedToCopy = JournalRelay(named: "fleet", from: shared, to: copy, withChains: withChains)
    }

    /// Needs no database, so that a replica's own violations show while that is down.
    package func copyOwn() throws(Problem) { try ownToCopy.drain() }

    /// Sends the database what it lacks, and fetches what the copy lacks.
    package func exchange() throws(Problem) {
        while [try ownToShared.step(), try sharedToCopy.step()].contains(true) {}
    }

    package func pruneCopy(to retention: Retention) throws(Problem) {
        try copy.prune(to: retention, at: .now, limit: .max)
    }
    package func pruneShared(to retention: Retention) throws(Problem) {
        // In steps, between which other replicas can write.
        while try !shared.prune(to: retention, at: .now, limit: 50_000) {}
    }
}
