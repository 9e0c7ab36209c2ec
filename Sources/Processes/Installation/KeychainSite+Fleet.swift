import Confinement
import Database
import Journal
import KeyAgent
import Keychain
import Policy
import Support

/// In a fleet, each replica keeps its own copy of a keychain that is shared through a database.
extension KeychainSite {
    /// The keychain on this machine. A new replica first copies the fleet's.
    func ownStore() throws(KeychainError) -> SQLiteStore {
        guard settings.database != nil, !hasOwnKeychain, let fleet = try sharedStore() else {
            return try SQLiteStore(in: state.path)
        }
        let (head, rows) = try fleet.contents()
        try failing(as: .inputOutput) { try state.path.createFolder(permissions: 0o700) }
        let store = try SQLiteStore(in: state.path, creating: true)
        _ = try store.commit(head, rows: rows, replacing: 0)
        return store
    }

    /// The keychain in the fleet's database. Nil outside a fleet.
    func sharedStore() throws(KeychainError) -> (any KeychainStore)? {
        guard let database = settings.database else { return nil }
        return try failing(as: .notAvailable) { try PostgresStore(on: try PostgresServer(database)) }
    }

    /// The fleet's keychain as the agent reaches it, through the fleet process. Nil outside a fleet.
    var linkedStore: (any KeychainStore)? {
        guard settings.database != nil else { return nil }
        let sockets = StoreSockets(in: state.path)
        return LinkedStore(at: settings.agentSocket == nil ? sockets.ofParent : sockets.serving)
    }

    /// Gives a replica what `init` gives the first machine. It can be repeated.
    package func joinFleet() throws {
        _ = try requiredDatabase(to: "join")
        let keychain = try unlockFollowingRekey().keychain
        _ = try keychain.followFleet()
        if !deviceSecretFile.exists { try deviceSecretFile.createRandomSecret() }
        try authorityFile.replace(with: Array(try Authorities(in: session(on: keychain)).bundle.utf8))
    }

    /// Copies this gateway's keychain and journal to the fleet's database. Returns the names of the items
    /// that stay behind, because they are for this device only.
    package func moveToFleet() throws -> [String] {
        let database = try requiredDatabase(to: "move to")
        // Whatever such a gateway stored from now on, such as a new refresh token, would be lost when it joined.
        guard try agent() == nil || ConfinementState.ofRunning(.fleet, in: state.path) != nil else {
            throw Problem(
                "this gateway is running without the database", hint: "stop it, move, and start it again")
        }
        let server = try PostgresServer(database)
        var localSettings = settings
        localSettings.database = nil
        let localSite = KeychainSite(config: config, state: state.path, settings: localSettings)
        let leftBehind = try localSite.unlock().keychain.share(through: try PostgresStore(on: server))
        try state.actingAsJournalOwner { () throws(Problem) in
            try FleetJournal(state: state.path, server: server)
        }
        .exchange()
        return leftBehind.map(\.name).sorted()
    }

    private func requiredDatabase(to purpose: String) throws(Problem) -> DatabaseSettings {
        guard let database = settings.database else {
            throw Problem(
                "there is no `database` to \(purpose)", at: SourceLine(file: config),
                hint: "add database: {url: \"postgres://pingate@db/pingate\", password_file: db-password}")
        }
        return database
    }

    /// A store at revision 0 has been created, but nothing has been committed to it.
    private var hasOwnKeychain: Bool {
        state.keychainFile.exists && (try? SQLiteStore(in: state.path).revision()) != 0
    }
}

extension Problem {
    /// Leads with what is lost, for a failure of the database that a command can go on without.
    func withConsequence(_ consequence: String) -> Problem {
        Problem("\(consequence): \(message)", hint: hint)
    }
}
