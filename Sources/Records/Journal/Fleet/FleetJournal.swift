import Database
import Support
import Telemetry

/// Keeps three journals in step: the replica's own, the fleet's shared one in PostgreSQL, and a local copy
/// of the shared one. The proxy writes to the replica's own and readers use the copy, so neither waits for
/// the database or needs access to it. Use an instance from one thread only.
package final class FleetJournal {
    private let copy: SQLiteJournal
    private let shared: PostgresJournal
    private let ownToCopy: JournalRelay<SQLiteJournal, SQLiteJournal>
    private let ownToShared: JournalRelay<SQLiteJournal, PostgresJournal>
    private let sharedToCopy: JournalRelay<PostgresJournal, SQLiteJournal>
    private let usageToCopy: UsageRelay?
    /// To the database, and from it.
    private let usageExchanges: [UsageRelay]

    /// The folder to open in place of `state`, to read the local copy.
    package static func copy(in state: FilePath) -> FilePath {
        SQLiteJournal.folder(in: state).resolving("fleet")
    }

    /// A new instance begins by relaying every seen chain. A reader that needs no chains, or no usage, can turn
    /// either off. `ifOlder` is for the shared journal.
    package init(
        state: FilePath, server: PostgresServer, withChains: Bool = true, withUsage: Bool = true,
        ifOlder: OlderFormat = .upgrade
    ) throws(Problem) {
        let own = try SQLiteJournal(state: state)
        copy = try SQLiteJournal(state: Self.copy(in: state))
        shared = try PostgresJournal(on: server, ifOlder: ifOlder)
        // If two replicas had the same name, the only harm is that some records would be relayed again.
        let replica = "\(machineName):\(state.absolute)"
        ownToCopy = JournalRelay(named: "own", from: own, to: copy, withChains: withChains)
        ownToShared = JournalRelay(named: replica, from: own, to: shared, withChains: withChains)
        sharedToCopy = JournalRelay(named: "fleet", from: shared, to: copy, withChains: withChains)
        usageToCopy = withUsage ? UsageRelay(named: "own", from: own, to: copy) : nil
        let sending = UsageRelay(named: replica, from: own, to: shared)
        let fetching = UsageRelay(named: "fleet", from: shared, to: copy)
        usageExchanges = withUsage ? [sending, fetching] : []
    }

    /// Adds the replica's own records to the copy directly, so that they show while the database is down.
    package func copyOwn() throws(Problem) {
        try ownToCopy.drain()
        try usageToCopy?.drain()
    }

    /// Sends the database what it lacks, and fetches what the copy lacks.
    package func exchange() throws(Problem) {
        try shared.requireLatestFormat()
        while true {
            let hasMoreToSend = try ownToShared.step()
            let hasMoreToFetch = try sharedToCopy.step()
            guard hasMoreToSend || hasMoreToFetch else { break }
        }
        for relay in usageExchanges { try relay.drain() }
    }

    package func pruneCopy(to retention: Retention) throws(Problem) {
        try copy.prune(to: retention, at: .now, limit: .max)
    }

    package func pruneShared(to retention: Retention) throws(Problem) {
        // Pruning goes in steps, so that other replicas can write in between.
        while try !shared.prune(to: retention, at: .now, limit: 50_000) {}
    }
}
