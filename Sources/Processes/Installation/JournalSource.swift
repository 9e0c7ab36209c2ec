import Database
import Glibc
import Journal
import Policy
import Support

/// What commands read: this gateway's journal, or its copy of the fleet's.
package final class JournalSource {
    package let location: JournalLocation
    private let fleet: FleetJournal?
    private let warn: (Problem) -> Void
    private var hasWarned = false

    package init(
        state: FilePath, database: DatabaseSettings?, withChains: Bool, warn: @escaping (Problem) -> Void
    ) throws(Problem) {
        self.warn = warn
        location = JournalLocation(state: database == nil ? state : FleetJournal.copy(in: state))
        fleet = try database.map { database throws(Problem) in
            // What root made there would be closed to the gateway.
            guard FleetJournal.copy(in: state).exists || [nil, geteuid()].contains(state.owner?.user) else {
                throw Problem(
                    "\(state) has no copy of the fleet's journal yet", hint: "run this as its owner")
            }
            return try FleetJournal(
                state: state, server: try PostgresServer(database), withChains: withChains)
        }
        try refresh()
    }

    /// Brings a copy up to date, as far as the database allows.
    package func refresh() throws(Problem) {
        try fleet?.copyOwn()
        do { try fleet?.exchange() } catch {
            if !hasWarned { warn(error.leaving("other replicas' latest records are missing")) }
            hasWarned = true
        }
    }
}
