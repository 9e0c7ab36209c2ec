import Addresses
import Console
import EventLoop
import Glibc
import Journal
import PKI
import Policy
import Proxy
import Support
import Upstream

/// What the supervisor tells the proxy.
enum ProxyOrder: Codable {
    /// With the listeners attached, the admin's last.
    case start(file: String, SourceSnapshot, ReloadHistory)
    /// Without sources when the reload failed, and only the history has changed.
    case reload(SourceSnapshot?, ReloadHistory)
    case drain
}

/// The child that faces the network.
package final class ProxyProcess {
    private var configuration: Configuration
    private let journal: JournalWriter
    private let server: ProxyServer
    private let status: GatewayStatus
    private let monitor: LoopBound<PinMonitor>

    package static func run(openingIdentities open: (FilePath) throws -> any IdentitySource) throws {
        Child.begin(as: .proxy)
        let link = ControlLink.inherited
        guard
            case (.start(let file, let sources, let reloads), let descriptors)? = link.nextOrder(
                ProxyOrder.self)
        else {
            throw Problem("only `pingate serve` can start this process")
        }
        let configuration = try Configuration.load(FilePath(file), from: sources)
        let process = try ProxyProcess(
            configuration, sockets: descriptors.map(Socket.init), identities: open(configuration.file),
            reloads: reloads)
        link.answer(done: true)
        while case (.reload(let sources, let reloads), _)? = link.nextOrder(ProxyOrder.self) {
            link.answer(done: (try? process.reload(sources, reloads)) != nil)
        }
        link.answer(done: true)
        process.drain()
    }

    private init(
        _ configuration: Configuration, sockets: [Socket], identities: any IdentitySource,
        reloads: ReloadHistory
    ) throws(Problem) {
        try configuration.rules.prepare()
        self.configuration = configuration
        journal = try JournalWriter(state: configuration.state)
        let services = Upstream.Services(
            identities: identities, journal: journal, ownListeners: sockets.compactMap(\.localAddress))
        let server = try ProxyServer(
            listeners: Array(sockets.prefix(configuration.listeners.count)), configuration: configuration,
            services: services)
        let status = GatewayStatus(journal: journal, reloads: reloads)
        let admin = configuration.admin == nil ? nil : sockets.last
        (self.server, self.status) = (server, status)
        do {
            monitor = try EventLoop.start { loop throws(SystemError) in
                if let admin { try AdminListener.start(admin, on: loop, status: status) }
                return PinMonitor(Upstream(on: loop, configuration: configuration, services: services))
            }
            try startThread { Self.follow(identities, telling: server, status) }
        } catch {
            throw Problem("cannot start a thread: \(error)")
        }
    }

    private func reload(_ sources: SourceSnapshot?, _ reloads: ReloadHistory) throws(Problem) {
        if let sources {
            let new = try Configuration.load(configuration.file, from: sources)
            try new.rules.prepare()
            configuration = new
            server.apply(new)
            monitor.post { $0.apply(new) }
        }
        status.update { $0.reloads = reloads }
    }

    private func drain() {
        status.update { $0.isDraining = true }
        if !server.drain(within: configuration.limits.drainTimeout) {
            ServerLog.write(
                "drain-timeout", level: .warning, ["detail": "Exchanges still under way were cut."])
        }
        journal.close()
        ServerLog.flush()
    }

    /// Tells the workers whenever the keychain changes, locks or goes away.
    private static func follow(
        _ identities: any IdentitySource, telling server: ProxyServer, _ status: GatewayStatus
    ) {
        var known = try? identities.revision()
        var isFirst = true
        while true {
            let revision = try? identities.revision()
            if revision != known { server.identitiesChanged() }
            if revision != known || isFirst {
                let authority = Result { () throws(Problem) in _ = try identities.authority() }
                status.update { $0.keychain = authority }
            }
            (known, isFirst) = (revision, false)
            usleep(250_000)
        }
    }
}
