import Addresses
import Cluster
import Confinement
import Console
import DNS
import Dispatch
import EventLoop
import Glibc
import Installation
import Journal
import KeyAgent
import KeySource
import PKI
import PinProbing
import Policy
import Proxy
import Sinks
import Support
import Telemetry
import Upstream

/// The child that faces the network.
package final class ProxyProcess {
    private struct AdminLoop {
        let monitor: PinMonitor
        let keyFetcher: KeyFetcher
        let acceptor: Acceptor?
    }

    private var configuration: Configuration
    private let monitoring: Monitoring
    private let server: ProxyServer
    private let admin: LoopBound<AdminLoop>

    package static func run() throws {
        let link = Child.begin(as: .proxy)
        guard let first = link.nextOrder(ProxyOrder.self), case .start(let start) = first.message else {
            throw Child.unsupervised
        }
        let configuration = try start.sources.load(FilePath(start.file))
        SystemResolver.use(start.resolverFiles)
        let journalKey = try JournalKey(keptIn: configuration.journalKeyFile)
        // The sandbox hides the control groups.
        let workerCount = configuration.workers ?? min(usableCores, CPULimit.cores() ?? .max)
        try confine(configuration)
        // An agent that runs by itself is restarted at each upgrade, which no caller should notice.
        let keys = AgentClient(restartGrace: configuration.keychain.agentSocket == nil ? .zero : .seconds(5))
        func useAgent(_ connections: some Collection<Int32>) {
            // If the agent has gone again, the supervisor will send another connection.
            for connection in connections { try? keys.attach(Descriptor(connection)) }
        }
        let sockets = first.descriptors.prefix(start.listenerCount).map(Socket.init)
        let logPipes = first.descriptors.dropFirst(start.listenerCount).prefix(
            LogPipeClient.Kind.allCases.count)
        useAgent(first.descriptors[logPipes.endIndex...])
        let monitoring = try Monitoring(
            configuration, reloads: start.reloads, journalKey: journalKey,
            logPipes: LogPipeClients(Array(logPipes)), keys: keys,
            ownListeners: sockets.compactMap(\.localAddress))
        let process = try ProxyProcess(
            configuration, workerCount: workerCount, sockets: sockets, identities: keys,
            monitoring: monitoring, apiServer: start.apiServer)
        try link.reportStarted(as: .proxy)
        while let (order, attached) = link.nextOrder(ProxyOrder.self) {
            switch order {
            case .reload(let sources, let reloads): try process.reload(sources, reloads)
            case .useResolverFiles(let files): SystemResolver.use(files)
            case .useAPIServer(let access): process.admin.post { $0.keyFetcher.use(access) }
            case .useAgent: useAgent(attached)
            case .showUpkeep(let report): monitoring.status.update { $0.upkeep = report }
            case .handOver:
                process.admin.post { $0.acceptor?.stop() }
                monitoring.handOver()
                link.reportDone()
                return process.drain(isHandOver: true)
            // The supervisor never sends `start` twice.
            case .drain, .start:
                monitoring.status.update { $0.isDraining = true }
                link.reportDone()
                return process.drain(isHandOver: false)
            }
            link.reportDone()
        }
    }

    private static func confine(_ configuration: Configuration) throws(Problem) {
        let journal = JournalWriter.folder(in: configuration.state)
        try journal.createFolder(permissions: 0o700)
        let profile = ConfinementProfile(
            .proxy, writable: [journal],
            hidden: KeychainSite(configuration).secretFiles + configuration.declaredFiles
                + [configuration.keychain.database?.passwordFile].compactMap(\.self))
        confineAndLog(profile, reportingIn: configuration.state)
    }

    private init(
        _ configuration: Configuration, workerCount: Int, sockets: [Socket],
        identities: any IdentitySource & LoginStore,
        monitoring: Monitoring, apiServer: APIServerAccess
    ) throws(Problem) {
        try configuration.rules.prepare()
        self.configuration = configuration
        let services = Upstream.Services(
            identities: identities, journal: monitoring.journal,
            ownListeners: sockets.compactMap(\.localAddress), traffic: monitoring.traffic)
        let tokens = monitoring.status.tokens
        tokens.apply(configuration)
        let server = try ProxyServer(
            listeners: Array(sockets.prefix(configuration.listeners.count)), configuration: configuration,
            workerCount: workerCount, services: services, logins: identities, tokens: tokens)
        let console = configuration.admin == nil ? nil : sockets.last
        self.server = server
        self.monitoring = monitoring
        admin = try EventLoop.start(named: "admin") { loop throws(SystemError) in
            let acceptor = try console.map { socket throws(SystemError) in
                try monitoring.serveConsole(on: socket, from: loop)
            }
            // A failed fetch of the cluster's keys is logged, and is neither a violation nor a partner's traffic.
            let unrecorded = Upstream.Services(
                identities: identities, journal: nil, ownListeners: services.ownListeners)
            let keyRoute = Upstream(on: loop, configuration: configuration, services: unrecorded)
            return AdminLoop(
                monitor: PinMonitor(Upstream(on: loop, configuration: configuration, services: services)),
                keyFetcher: KeyFetcher(for: tokens, through: keyRoute, access: apiServer),
                acceptor: acceptor)
        }
        try startBackgroundThread(named: "keychain-watch") {
            ProxyProcess.watchKeychain(identities, telling: server, monitoring)
        }
        try startBackgroundThread(named: "loop-watch") { [admin] in
            ProxyProcess.watchLoops(of: server, admin)
        }
    }

    /// Gives each event loop a job every second, so that the watchdog notices one that has stopped.
    private static func watchLoops(of server: ProxyServer, _ admin: LoopBound<AdminLoop>) {
        let answered = DispatchSemaphore(value: 0)
        while true {
            Watchdog.shared.watch("a worker") { server.pingWorkers() }
            admin.post { _ in answered.signal() }
            Watchdog.shared.watch("the admin listener") { answered.wait() }
            sleep(1)
        }
    }

    private func reload(_ sources: ServedSources?, _ reloads: ReloadHistory) throws(Problem) {
        if let sources {
            let new = try sources.load(configuration.file)
            try new.rules.prepare()
            configuration = new
            monitoring.apply(new)
            // The fetcher is given the new rules first, since the new settings make a fetch due.
            admin.post { $0.keyFetcher.apply(new) }
            monitoring.status.tokens.apply(new)
            server.apply(new)
            admin.post { $0.monitor.apply(new) }
            admin.post { $0.keyFetcher.fetchNow() }
        }
        monitoring.status.update { $0.reloads = reloads }
    }

    private func drain(isHandOver: Bool) {
        if !server.drain(within: configuration.limits.drainTimeout, isHandOver: isHandOver) {
            ServerLog.write(
                .drainTimeout, level: .warning, ["detail": "Exchanges still under way were cut."])
        }
        monitoring.close()
        ServerLog.flush()
    }

    /// Tells the workers whenever the keychain changes, locks or goes away.
    private static func watchKeychain(
        _ identities: any IdentitySource, telling server: ProxyServer, _ monitoring: Monitoring
    ) {
        var known = try? identities.revision()
        while true {
            let revision = try? identities.revision()
            if revision != known {
                server.identitiesChanged()
                monitoring.identitiesChanged()
            }
            known = revision
            usleep(250_000)
        }
    }
}
