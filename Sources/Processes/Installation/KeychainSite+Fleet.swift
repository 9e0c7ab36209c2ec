import Database
import KeyAgent
import Keychain
import Policy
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
    package func sharedStore() throws(KeychainError) -> (any KeychainStore)? {
        guard let database = settings.database else { return nil }
        return try failing(as: .notAvailable) { try PostgresStore(on: try PostgresServer(database)) }
    }

    /// For the agent, which has no network. Nil outside a fleet.
    var linkedStore: (any KeychainStore)? { settings.database == nil ? nil : LinkedStore(in: state) }
}

extension Problem {
    /// For a failure of the database that a command can go on without.
    func leaving(_ consequence: String) -> Problem { Problem("\(consequence): \(message)", hint: hint) }
}

extension PostgresServer {
    package init(_ settings: DatabaseSettings) throws(Problem) {
        try self.init(url: settings.url, passwordFile: settings.passwordFile)
    }
}
