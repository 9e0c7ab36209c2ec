import Addresses
import CLinux
import Console
import EventLoop
import Glibc
import Journal
import KeyAgent
import Policy
import Sinks
import Support
import Telemetry

/// `serve` itself. It faces no network: it binds the listeners, reads and watches the configuration,
/// keeps its children running, and turns signals into orders.
package final class Supervisor {
    private var configuration: Configuration
    private var watch: SourceWatch
    private var reloader = Reloader()
    private var resolverWatch = ResolverWatch()
    private var fleetWatch = FileWatch([])
    private let signals: Int32
    private var sockets: [Socket] = []
    private let proxy = SupervisedProcess(.proxy)
    private let fleet = SupervisedProcess(.fleet)
    private let agent: AgentSupervisor
    private let logPipes: LogPipeServer
    private var predecessor = Predecessor()
    private var successor: Successor?

    /// Call before any thread exists, so that none of them takes a signal.
    package init(_ configuration: Configuration) throws(Problem) {
        agent = try AgentSupervisor(configuration)
        self.configuration = configuration
        watch = SourceWatch(configuration.sources)
        logPipes = LogPipeServer(configuration.monitoring)
        var wanted = sigset_t()
        for number in [SIGHUP, SIGINT, SIGTERM, SIGUSR2, SIGCHLD] { sigaddset(&wanted, number) }
        sigprocmask(SIG_BLOCK, &wanted, nil)
        signal(SIGPIPE, SIG_IGN)
        signals = signalfd(-1, &wanted, Int32(SFD_CLOEXEC))
        guard signals >= 0 else { throw Problem("cannot listen for signals: \(SystemError.last)") }
        Self.raiseDescriptorLimit()
        try configuration.rules.prepare()
        for listener in configuration.listeners { try bind(listener.address, namedAt: listener.place) }
        if let admin = configuration.admin { try bind(admin, namedAt: SourceLine(file: configuration.file)) }
    }

    /// Serves until told to stop.
    package func run() throws(Problem) {
        defer { ServerLog.flush() }
        logWarnings()
        do { try startChildren() } catch {
            guard isStopSignalPending() else { throw error }
            return ServerLog.write(.stopped)
        }
        let bound = sockets.compactMap(\.localAddress)
        ServerLog.write(
            .serving,
            [
                "listen": Array(bound.prefix(configuration.listeners.count)),
                "admin": configuration.admin == nil ? nil : bound.last, "config": configuration.file,
                "generation": reloader.history.generation, "proxy_pid": proxy.processID,
                "agent_pid": agent.processID,
            ])
        if let predecessor = predecessor.take() {
            predecessor.relieve()
        } else {
            ServiceManager.notify(.ready)
        }
        if !agent.isProxyConnected {
            ServerLog.write(
                .agentAbsent, level: .warning,
                ["detail": "Until the key agent answers, callers get identity-unavailable."])
        }
        while true {
            switch nextSignal() {
            case SIGINT, SIGTERM:
                successor?.end()
                ServiceManager.notify(.stopping)
                return stop(with: .drain)
            case SIGUSR2: startSuccessor()
            case SIGHUP: reload(by: .signal)
            default: if watch.hasSettledChange() { reload(by: .fileChange) }
            }
            followOtherFiles()
            remindOfFilesNotInForce()
            if isRelieved() { return stop(with: .handOver) }
            reviveChildren()
        }
    }

    /// Nil when none comes within the watch's interval.
    private func nextSignal() -> Int32? {
        var (entry, info) = (pollfd(fd: signals, events: Int16(POLLIN), revents: 0), signalfd_siginfo())
        guard poll(&entry, 1, Int32(SourceWatch.interval.wholeMilliseconds)) > 0,
            read(signals, &info, MemoryLayout<signalfd_siginfo>.size) > 0
        else { return nil }
        return Int32(info.ssi_signo)
    }

    // MARK: Children

    private func startChildren() throws(Problem) {
        if configuration.keychain.database != nil { try fleet.start(briefing: briefFleet) }
        try agent.start(configuration)
        try proxy.start(briefing: brief)
    }

    private func brief(_ child: Child) throws(Problem) {
        var links: [Int32] = []
        defer { for link in links { close(link) } }
        for kind in LogPipeClient.Kind.allCases {
            let (ours, theirs) = try Descriptor.socketPair()
            links.append(theirs.number)
            try logPipes.serve(kind, on: ours)
        }
        let order = ProxyOrder.start(
            file: configuration.file.text, servedSources, reloader.history, resolverWatch.files,
            socketCount: sockets.count)
        let keys = agent.connectProxy(timeout: AgentSupervisor.timeout)
        child.link.send(order, attaching: sockets.map(\.descriptor) + links + [keys].compactMap(\.self))
    }

    private func briefFleet(_ child: Child) {
        fleetWatch = FileWatch(FleetProcess.files(for: configuration))
        child.link.send(FleetOrder.start(file: configuration.file.text, configuration.sources))
    }

    private func reviveChildren() {
        if configuration.keychain.database != nil { fleet.revive(briefing: briefFleet) }
        agent.revive(configuration)
        proxy.revive(briefing: brief)
        if proxy.isRunning, !agent.isProxyConnected, let connection = agent.connectProxy(timeout: .zero) {
            proxy.order(ProxyOrder.useAgent, attaching: [connection], timeout: .zero)
        }
    }

    private func stop(with order: ProxyOrder) {
        ServerLog.write(.draining, ["timeout": configuration.limits.drainTimeout.withUnit])
        for socket in sockets { socket.close() }
        proxy.order(order, timeout: .zero)
        // A second signal ends the wait.
        let deadline = ContinuousClock.now + configuration.limits.drainTimeout + .seconds(10)
        while proxy.isFinishing(), ContinuousClock.now < deadline {
            if let number = nextSignal(), number == SIGINT || number == SIGTERM { break }
        }
        proxy.end()
        agent.stop()
        fleet.order(FleetOrder.finish)
        fleet.end()
        ServerLog.write(.stopped)
    }

    // MARK: Hand-over

    private func startSuccessor() {
        guard successor == nil else { return }
        do { successor = try Successor(giving: sockets) } catch {
            ServerLog.write(.handoverFailed, level: .error, .object(error.logFields))
        }
    }

    private func isRelieved() -> Bool {
        guard let successor else { return false }
        switch successor.progress() {
        case .starting:
            return false
        case .failed:
            self.successor = nil
            let detail = "The new process did not start, so this one goes on serving."
            ServerLog.write(.handoverFailed, level: .error, ["error": detail])
            return false
        case .serving:
            ServiceManager.notify(.mainProcess(successor.id))
            ServerLog.write(.handedOver, ["pid": Int(successor.id)])
            return true
        }
    }

    // MARK: Reload

    private var servedSources: ServedSources {
        ServedSources(accepted: configuration.sources, held: reloader.heldSources)
    }

    private func reload(by trigger: Reloader.Trigger) {
        if trigger == .signal, resolverWatch.reread() { sendResolverFiles() }
        let outcome = Configuration.read(configuration.file)
        if trigger == .fileChange, watch.postpones(outcome.sources) { return }
        watch = SourceWatch(outcome.sources)
        switch reloader.decide(on: outcome, replacing: configuration, by: trigger) {
        case .accepted(let new, let unpinned):
            do { try accept(new, unpinning: unpinned, by: trigger) } catch {
                refuse([ReloadObstacle(.invalid, error)], holding: new, by: trigger)
            }
        case .heldBack(let new, let obstacles): refuse(obstacles, holding: new, by: trigger)
        case .rejected(let problem): refuse([ReloadObstacle(.invalid, problem)], holding: nil, by: trigger)
        }
    }

    private func accept(_ new: Configuration, unpinning unpinned: [Unpinning], by trigger: Reloader.Trigger)
        throws(Problem)
    {
        try agent.apply(new)
        reloader.noteSuccess(from: configuration, to: new, by: trigger)
        configuration = new
        logPipes.apply(configuration.monitoring)
        proxy.order(ProxyOrder.reload(servedSources, reloader.history))
        logWarnings()
        for unpinning in unpinned {
            ServerLog.write(.unpinned, level: .warning, ["detail": "SIGHUP unpinned \(unpinning)."])
        }
        let generation = reloader.history.generation
        ServerLog.write(.reloaded, ["trigger": trigger.rawValue, "generation": generation])
        ServiceManager.notify(.status("Serving generation \(generation)"))
    }

    /// Keeps the old rules, without the access that `held` takes away.
    private func refuse(
        _ obstacles: [ReloadObstacle], holding held: Configuration?, by trigger: Reloader.Trigger
    ) {
        reloader.noteFailure(obstacles, holding: held)
        // A caller may now need a password. If the agent does not learn of it, that caller is refused.
        if let held { try? agent.apply(configuration.restricted(by: held)) }
        proxy.order(ProxyOrder.reload(held == nil ? nil : servedSources, reloader.history))
        guard let first = obstacles.first, let state = reloader.history.notInForce else { return }
        ServiceManager.notify(.status("Serving the last good rules: \(first.error)"))
        let fields: [(name: String, value: JSON)] = [
            ("error", first.error.json), ("place", first.place.json), ("hint", first.hint.json),
            ("trigger", trigger.rawValue.json), ("generation", reloader.history.generation.json),
        ]
        ServerLog.write(.reloadFailed, level: .error, .object(fields + state.fields))
    }

    /// Follows the files that the children's sandboxes keep them from opening again.
    private func followOtherFiles() {
        if resolverWatch.followChange() { sendResolverFiles() }
        if fleetWatch.hasSettledChange(), fleet.isRunning {
            ServerLog.write(.fleetFilesChanged, ["detail": "The fleet process restarts, to read them."])
            fleet.end()
        }
    }

    private func sendResolverFiles() {
        proxy.order(ProxyOrder.useResolverFiles(resolverWatch.files))
        ServerLog.write(.resolverChanged)
    }

    private func remindOfFilesNotInForce() {
        guard let state = reloader.dueReminder() else { return }
        ServerLog.write(.configNotInForce, level: .warning, .object(state.fields))
    }

    private func logWarnings() {
        for warning in configuration.warnings + [configuration.blankFileWarning].compactMap(\.self) {
            ServerLog.write(
                .configWarning, level: .warning, ["detail": warning.description, "hint": warning.hint])
        }
    }

    // MARK: Set-up

    private func bind(_ address: SocketAddress, namedAt place: SourceLine?) throws(Problem) {
        if let inherited = predecessor?.takeSocket(at: address) { return sockets.append(inherited) }
        do { sockets.append(try Socket(listeningOn: address)) } catch {
            let hint =
                error.code == EADDRINUSE
                ? "stop whatever listens there, or choose another port"
                : "choose an address of this machine, and a port above 1023"
            throw Problem("cannot listen on \(address): \(error)", at: place, hint: hint)
        }
    }

    /// The usual soft limit of 1,024 is a few hundred callers.
    private static func raiseDescriptorLimit() {
        var limit = rlimit()
        let resource = __rlimit_resource_t(RLIMIT_NOFILE.rawValue)
        guard getrlimit(resource, &limit) == 0 else { return }
        limit.rlim_cur = limit.rlim_max
        setrlimit(resource, &limit)
    }
}
