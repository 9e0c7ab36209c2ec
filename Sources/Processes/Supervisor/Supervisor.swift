// Supervisor is the process tree of `pingate serve`. The `Supervisor` starts a `ProxyProcess`, an
// `AgentProcess` and, in a fleet, a `FleetProcess`. Each is kept running by a `SupervisedProcess`, and takes
// orders over a `ChildLink`. The decisions are value types that are told the time: `SupervisorState` for
// signals, `Reloader` for reloads, `RestartState` for restarts, and `ChildHealth` for hangs. `Upkeep` follows
// the files of identities and secrets, and runs renewals.

import Addresses
import Cluster
import Console
import EventLoop
import Glibc
import Installation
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
    /// Watches the files that the fleet process read when it started.
    private var fleetWatch = FileWatch([])
    /// Watches the gateway's own Kubernetes token, and the cluster's CA.
    private var apiServerWatch = FileWatch([])
    private let signals: SignalQueue
    private var state = SupervisorState.serving
    /// The listeners in the configuration's order, and then the admin listener.
    private var sockets: [Socket] = []
    private let proxy = SupervisedProcess(.proxy)
    private let fleet = SupervisedProcess(.fleet)
    private let agent: AgentSupervisor
    private let logPipes: LogPipeServer
    private let upkeep = Upkeep()
    /// What the running proxy has been told of it.
    private var sentUpkeepReport = UpkeepReport()
    private var predecessor = Predecessor()
    private var successor: Successor?

    /// Call before any thread exists, so that none of them takes a signal.
    package init(_ configuration: Configuration) throws(Problem) {
        try FirstKeychain(for: configuration).createIfWanted()
        agent = try AgentSupervisor(configuration)
        self.configuration = configuration
        watch = SourceWatch(configuration.sources, at: .now)
        logPipes = LogPipeServer(configuration.monitoring)
        signals = try SignalQueue()
        Descriptor.raiseLimit()
        try configuration.rules.prepare()
        for listener in configuration.listeners { try bind(listener.address, namedAt: listener.place) }
        if let admin = configuration.admin { try bind(admin, namedAt: SourceLine(file: configuration.file)) }
    }

    /// Serves until told to stop.
    package func run() throws(Problem) {
        defer { ServerLog.flush() }
        logWarnings()
        do { try startChildren() } catch {
            guard SignalQueue.isStopPending else { throw error }
            return ServerLog.write(.stopped)
        }
        announceStart()
        serve()
        while proxy.isFinishing(), state.isDraining(at: .now) { handle(nextEvent()) }
        stopChildren()
        ServerLog.write(.stopped)
    }

    private func announceStart() {
        let bound = sockets.compactMap(\.localAddress)
        ServerLog.write(
            .serving,
            [
                "listen": Array(bound.prefix(configuration.listeners.count)),
                "admin": configuration.admin == nil ? nil : bound.last, "config": configuration.file,
                "generation": reloader.history.generation, "proxy_pid": proxy.processID,
                "agent_pid": agent.processID,
            ])
        if let predecessor {
            predecessor.tellToDrain()
            self.predecessor = nil
        } else {
            ServiceManager.notify(.ready)
        }
        if !agent.isProxyConnected {
            ServerLog.write(
                .agentAbsent, level: .warning,
                ["detail": "Until the key agent answers, callers get identity-unavailable."])
        }
    }

    /// Returns once a drain has begun.
    private func serve() {
        while true {
            handle(nextEvent())
            guard state.isServing else { return }
            followOtherFiles()
            remindOfFilesNotInForce()
            sendUpkeepReport()
            checkSuccessor()
            guard state.isServing else { return }
            reviveChildren()
        }
    }

    private func nextEvent() -> SupervisorState.Event {
        guard let signal = signals.next(waitingUpTo: SourceWatch.interval) else { return .tick }
        return .signal(signal)
    }

    private func handle(_ event: SupervisorState.Event) {
        let actions = state.handle(event, drainTimeout: configuration.limits.drainTimeout, at: .now)
        for action in actions {
            switch action {
            case .reload: reload(by: .signal)
            case .checkFiles: if watch.hasSettledChange(at: .now) { reload(by: .fileChange) }
            case .startSuccessor: startSuccessor()
            case .endSuccessor: successor?.end()
            case .handOver: beginDrain(with: .handOver)
            case .drain:
                ServiceManager.notify(.stopping)
                beginDrain(with: .drain)
            }
        }
    }

    // MARK: Children

    private func startChildren() throws(Problem) {
        if configuration.keychain.database != nil { try fleet.start(sending: sendFleetStart) }
        try agent.start(configuration)
        try upkeep.apply(configuration, from: servedSources)
        upkeep.awaitFiles()
        try proxy.start(sending: sendProxyStart)
        try agent.offerFleetProcess()
    }

    private func sendProxyStart(to child: Child) throws(Problem) {
        var links: [Int32] = []
        defer { for link in links { close(link) } }
        for kind in LogPipeClient.Kind.allCases {
            let (ours, theirs) = try Descriptor.socketPair()
            links.append(theirs.number)
            try logPipes.serve(kind, on: ours)
        }
        let start = ProxyStart(
            file: configuration.file.text, sources: servedSources, reloads: reloader.history,
            resolverFiles: resolverWatch.files, apiServer: readAPIServerAccess(), listenerCount: sockets.count
        )
        var attached = sockets.map(\.descriptor) + links
        if let connection = agent.connectProxy(timeout: AgentSupervisor.timeout) {
            attached.append(connection)
        }
        child.link.send(ProxyOrder.start(start), attaching: attached)
        sentUpkeepReport = upkeep.report
        child.link.send(ProxyOrder.showUpkeep(sentUpkeepReport))
    }

    private func sendUpkeepReport() {
        let report = upkeep.report
        guard report != sentUpkeepReport, proxy.isRunning else { return }
        sentUpkeepReport = report
        proxy.order(ProxyOrder.showUpkeep(report), timeout: .zero)
    }

    private func sendFleetStart(to child: Child) {
        fleetWatch = FileWatch(FleetProcess.files(for: configuration))
        child.link.send(FleetOrder.start(file: configuration.file.text, configuration.sources))
    }

    private func reviveChildren() {
        if configuration.keychain.database != nil { fleet.revive(sending: sendFleetStart) }
        agent.revive(configuration)
        proxy.revive(sending: sendProxyStart)
        if proxy.isRunning, !agent.isProxyConnected, let connection = agent.connectProxy(timeout: .zero) {
            proxy.order(ProxyOrder.useAgent, attaching: [connection], timeout: .zero)
        }
    }

    private func beginDrain(with order: ProxyOrder) {
        ServerLog.write(.draining, ["timeout": configuration.limits.drainTimeout.withUnit])
        for socket in sockets { socket.close() }
        upkeep.drain()
        proxy.order(order, timeout: .zero)
    }

    /// The fleet process goes last, so that it can send the database what the proxy recorded while draining.
    private func stopChildren() {
        proxy.end()
        upkeep.stop()
        agent.stop()
        fleet.order(FleetOrder.finish)
        fleet.end()
    }

    // MARK: Hand-over

    private func startSuccessor() {
        do { successor = try Successor(giving: sockets) } catch {
            ServerLog.write(.handoverFailed, level: .error, .object(error.logFields))
            handle(.successorFailed)
        }
    }

    private func checkSuccessor() {
        guard let successor else { return }
        switch successor.progress() {
        case .starting:
            break
        case .failed:
            self.successor = nil
            // The successor may have got as far as offering its own.
            try? agent.offerFleetProcess()
            let detail = "The new process did not start, so this one goes on serving."
            ServerLog.write(.handoverFailed, level: .error, ["error": detail])
            handle(.successorFailed)
        case .serving:
            ServiceManager.notify(.mainProcess(successor.id))
            ServerLog.write(.handedOver, ["pid": Int(successor.id)])
            handle(.successorServing)
        }
    }

    // MARK: Reload

    private var servedSources: ServedSources {
        ServedSources(accepted: configuration.sources, held: reloader.heldSources)
    }

    private func reload(by trigger: Reloader.Trigger) {
        if trigger == .signal, resolverWatch.reread() { sendResolverFiles() }
        let outcome = Configuration.read(configuration.file)
        if trigger == .fileChange, watch.postpones(outcome.sources, at: .now) { return }
        watch = SourceWatch(outcome.sources, at: .now)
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
        try upkeep.apply(new, from: ServedSources(accepted: new.sources, held: nil))
        reloader.noteSuccess(from: configuration, to: new, by: trigger)
        configuration = new
        logPipes.apply(configuration.monitoring)
        proxy.order(ProxyOrder.useAPIServer(readAPIServerAccess()))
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
        reloader.noteFailure(obstacles, holding: held, at: .now)
        // The restrictions may give a caller a password, which the agent must be allowed to hand out.
        // If this fails, that caller is refused, which is safe.
        if let held { try? agent.apply(configuration.restricted(by: held)) }
        try? upkeep.apply(configuration, from: servedSources)
        proxy.order(ProxyOrder.reload(held == nil ? nil : servedSources, reloader.history))
        guard let first = obstacles.first, let notInForce = reloader.history.notInForce else { return }
        ServiceManager.notify(.status("Serving the last good rules: \(first.error)"))
        let fields: [(name: String, value: JSON)] = [
            ("error", first.error.json), ("place", first.place.json), ("hint", first.hint.json),
            ("trigger", trigger.rawValue.json), ("generation", reloader.history.generation.json),
        ]
        ServerLog.write(.reloadFailed, level: .error, .object(fields + notInForce.fields))
    }

    /// Follows the files that the children's sandboxes keep them from opening again.
    private func followOtherFiles() {
        if resolverWatch.followChange(at: .now) { sendResolverFiles() }
        if apiServerWatch.hasSettledChange(at: .now) {
            proxy.order(ProxyOrder.useAPIServer(readAPIServerAccess()))
        }
        if fleetWatch.hasSettledChange(at: .now), fleet.isRunning {
            ServerLog.write(.fleetFilesChanged, ["detail": "The fleet process restarts, to read them."])
            fleet.end()
        }
    }

    /// Reads the files, and watches them from now on.
    private func readAPIServerAccess() -> APIServerAccess {
        apiServerWatch = FileWatch(APIServerAccess.files(for: configuration.kubernetes))
        return APIServerAccess(for: configuration.kubernetes)
    }

    private func sendResolverFiles() {
        proxy.order(ProxyOrder.useResolverFiles(resolverWatch.files))
        ServerLog.write(.resolverChanged)
    }

    private func remindOfFilesNotInForce() {
        guard let notInForce = reloader.dueReminder(at: .now) else { return }
        ServerLog.write(.configNotInForce, level: .warning, .object(notInForce.fields))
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
}
