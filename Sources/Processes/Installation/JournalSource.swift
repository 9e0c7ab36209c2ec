import Database
import Glibc
import Journal
import Policy
import Support

/// The journal that commands read: this gateway's own, or in a fleet its copy of the fleet's.
package final class JournalSource {
    package let location: JournalLocation
    private let fleet: FleetJournal?
    private let warn: (Problem) -> Void
    private var hasWarned = false

    /// `withChains` also copies the chains that other replicas have seen, and `withUsage` their usage. `warn`
    /// is called at most once, if the database cannot be read.
    package init(
        state: StateFolder, database: DatabaseSettings?, withChains: Bool, withUsage: Bool = false,
        warn: @escaping (Problem) -> Void
    ) throws(Problem) {
        self.warn = warn
        guard let database else {
            location = JournalLocation(state: state.path)
            fleet = nil
            return
        }
        // The gateway could not open a copy that another user had made in its folder.
        guard
            state.fleetJournalCopy.exists || [nil, geteuid()].contains(state.journalOwner?.user)
                || geteuid() == 0
        else {
            throw Problem(
                "\(state.path) has no copy of the fleet's journal yet", hint: "run this as its owner")
        }
        location = JournalLocation(state: state.fleetJournalCopy)
        let server = try PostgresServer(database)
        fleet = try state.actingAsJournalOwner { () throws(Problem) in
            // A replica of an earlier release keeps its copy fresh itself, and could not open an upgraded one.
            if try JournalLocation(state: state.path).isOutdated() { return nil }
            return try FleetJournal(
                state: state.path, server: server, withChains: withChains, withUsage: withUsage,
                ifOlder: .leave)
        }
        if fleet == nil {
            warn(Problem("this replica's journal is an earlier pingate's, so only its own copy is read"))
        }
        try refresh()
    }

    /// Brings a copy of the fleet's journal up to date, as far as the database allows.
    package func refresh() throws(Problem) {
        guard let fleet else { return }
        try fleet.copyOwn()
        do {
            try fleet.exchange()
        } catch {
            if !hasWarned { warn(error.withConsequence("other replicas' latest records are missing")) }
            hasWarned = true
        }
    }
}

extension Configuration {
    /// Checks the seals of this gateway's own journal. Nil if there is no journal.
    package func verifyJournal(passingThrough earlier: JournalLink? = nil) throws(Problem) -> JournalVerdict?
    {
        guard let journal = try JournalLocation(state: state).existing() else { return nil }
        return try journal.verify(under: JournalKey(in: journalKeyFile), passingThrough: earlier)
    }
}
