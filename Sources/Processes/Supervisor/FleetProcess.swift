import Confinement
import Database
import Glibc
import Installation
import Journal
import KeyAgent
import Keychain
import Policy
import Support
import Telemetry

/// What the supervisor tells the fleet process.
enum FleetOrder: Codable {
    case start(file: String, SourceSnapshot)
    /// Make a last exchange with the database, and exit. Sent once the proxy has ended.
    case finish
}

/// The child that talks to a fleet's database, and alone has its password. It holds no key, and cannot open
/// the keychain's files.
package final class FleetProcess: Sendable {
    private let state: FilePath
    private let server: PostgresServer
    private let retention: Retention
    /// The start time of the latest exchange with the database that has ended.
    private let lastExchange = Guarded(ContinuousClock.now)

    package static func run() throws {
        let link = Child.begin(as: .fleet)
        guard case .start(let file, let sources)? = link.nextOrder(FleetOrder.self)?.message else {
            throw Child.unsupervised
        }
        let configuration = try Configuration.load(FilePath(file), from: sources)
        guard let database = configuration.keychain.database else { throw Child.unsupervised }
        let process = FleetProcess(configuration, server: try PostgresServer(database))
        try process.start(at: KeychainSite(configuration))
        try link.reportStarted(as: .fleet)
        // The only order after the first is `finish`.
        _ = link.nextOrder(FleetOrder.self)
        process.awaitExchange(upTo: .seconds(5))
        ServerLog.flush()
        link.reportDone()
        // `_exit` skips the exit handlers, which would tear OpenSSL down under a thread that is using it.
        _exit(0)
    }

    /// The files whose change calls for a new process. libpq opens most of them for each connection, which
    /// the sandbox refuses once one has been replaced.
    static func files(for configuration: Configuration) -> [FilePath] {
        guard let database = configuration.keychain.database else { return [] }
        return database.files + ConfinementProfile.resolverFiles
    }

    private init(_ configuration: Configuration, server: PostgresServer) {
        let bounds = configuration.monitoring.journal
        state = configuration.state
        self.server = server
        retention = Retention(age: bounds.maximumAge, bytes: bounds.maximumBytes)
    }

    private func start(at site: KeychainSite) throws(Problem) {
        // Makes the journals' folders, which a sandbox can only name once they exist.
        _ = try FleetJournal(state: state, server: server)
        let keychainServer = try StoreServer(
            for: try PostgresStore(on: server), in: state, agentSocket: site.settings.agentSocket)
        let profile = ConfinementProfile(
            .fleet, readable: server.files, writable: [JournalWriter.folder(in: state)],
            hidden: site.secretFiles)
        confineAndLog(profile, reportingIn: state)

        try startBackgroundThread(named: FleetTask.keychain.rawValue) { keychainServer.run() }
        try repeatedly(.copy, pruningEvery: .minutes(1)) { journal, isPruning throws(Problem) in
            if isPruning { try journal.pruneCopy(to: self.retention) }
            try journal.copyOwn()
        }
        try repeatedly(.journal, pruningEvery: .minutes(10)) { journal, isPruning throws(Problem) in
            let began = ContinuousClock.now
            defer { self.lastExchange.withLock { $0 = began } }
            try journal.exchange()
            if isPruning { try journal.pruneShared(to: self.retention) }
        }
    }

    /// Waits for an exchange that began after this call to end.
    private func awaitExchange(upTo timeout: Duration) {
        let asked = ContinuousClock.now
        while lastExchange.withLock({ $0 <= asked }), ContinuousClock.now < asked + timeout {
            usleep(10_000)
        }
    }

    /// Runs `work` on a thread of its own, and logs each change between failing and working.
    private func repeatedly(
        _ task: FleetTask, pruningEvery interval: Duration,
        _ work: @escaping @Sendable (FleetJournal, _ isPruning: Bool) throws(Problem) -> Void
    ) throws(Problem) {
        try startBackgroundThread(named: task.rawValue) {
            var journal: FleetJournal?
            var failure: Problem?
            var nextPruning = ContinuousClock.now
            while true {
                let earlier = failure
                let isPruning = nextPruning <= .now
                if isPruning { nextPruning = .now + interval }
                do throws(Problem) {
                    if journal == nil { journal = try FleetJournal(state: self.state, server: self.server) }
                    if let journal { try work(journal, isPruning) }
                    failure = nil
                } catch {
                    failure = error
                }
                if failure != earlier { ServerLog.write(changeIn: task, to: failure) }
                usleep(500_000)
            }
        }
    }
}
