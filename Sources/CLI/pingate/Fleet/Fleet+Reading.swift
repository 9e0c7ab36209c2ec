import Database
import Glibc
import Journal
import KeyAgent
import Keychain
import Policy
import Supervisor
import Support

extension KeychainSite {
    /// The keychain on this machine. A new replica first copies the fleet's.
    func ownStore() throws(KeychainError) -> SQLiteStore {
        let isNew = { !SQLiteStore.file(in: state).exists || (try? SQLiteStore(in: state).revision()) == 0 }
        guard settings.database != nil, isNew(), let fleet = try sharedStore() else {
            return try SQLiteStore(in: state)
        }
        let (head, rows) = try fleet.contents()
        try failing(as: .inputOutput) { try state.createFolder(permissions: 0o700) }
        let store = try SQLiteStore(in: state, creating: true)
        _ = try store.commit(head, rows: rows, replacing: 0)
        return store
    }

    /// Nil outside a fleet.
    func sharedStore() throws(KeychainError) -> (any KeychainStore)? {
        guard let database = settings.database else { return nil }
        return try failing(as: .notAvailable) { try PostgresStore(on: try PostgresServer(database)) }
    }

    /// For the agent, which has no network. Nil outside a fleet.
    var linkedStore: (any KeychainStore)? { settings.database == nil ? nil : LinkedStore(in: state) }
}

/// What commands read: this gateway's journal, or its copy of the fleet's.
final class JournalSource {
    let location: JournalLocation
    private let fleet: FleetJournal?
    private var hasWarned = false

    init(state: FilePath, database: DatabaseSettings?, withChains: Bool) throws(Problem) {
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
    func refresh() throws(Problem) {
        try fleet?.copyOwn()
        do { try fleet?.exchange() } catch {
            if !hasWarned { Terminal.warning(error.leaving("other replicas' latest records are missing")) }
            hasWarned = true
        }
    }
}

extension Problem {
    /// For a failure of the database that a command can go on without.
    func leaving(_ consequence: String) -> Problem { Problem("\(consequence): \(message)", hint: hint) }
}
