import Addresses
import CLinux
import Cluster
import EventLoop
import Policy
import Support
import TLS
import Telemetry
import Upstream

/// One loop's share of the proxy. It owns the sessions of the callers that it accepted, and has its own pools.
final class Worker: Ticking {
    /// A crowd of fewer sessions than this leaves too little memory behind to be worth giving back.
    private static let crowdSize = 256
    /// After a larger crowd than this, its TLS sessions go too. Each would keep a page or two from being freed.
    private static let vastCrowdSize = 2048

    let loop: EventLoop
    let upstream: Upstream
    let quotas: Quotas
    let tokens: TokenVerifier
    private let logsAccess: Bool
    private(set) var tracing: MonitoringSettings.Tracing
    private(set) var limits: Limits
    private(set) var isDraining = false
    /// In a drain, how long after its last use a caller's connection is kept open for one more request.
    private(set) var idleGrace = Duration.zero
    private(set) var sessions: [ObjectIdentifier: CallerSession] = [:]
    var targets = SharedTargets()

    private let issuer: LeafIssuer
    private let recipe: RequestPipeline.Recipe
    private var acceptors: [Acceptor] = []
    /// The most sessions since memory was last given back.
    private var peakSessions = 0
    private var acceptedCount = 0
    private var withdrawalsSeen = 0
    private var onDrained: (@Sendable () -> Void)?

    init(
        _ upstream: Upstream, listeners: [BoundListener], issuer: LeafIssuer, quotas: Quotas,
        tokens: TokenVerifier = TokenVerifier(), recipe: @escaping RequestPipeline.Recipe
    ) throws(SystemError) {
        self.upstream = upstream
        self.issuer = issuer
        self.quotas = quotas
        self.tokens = tokens
        self.recipe = recipe
        loop = upstream.loop
        limits = upstream.configuration.limits
        logsAccess = upstream.services.traffic.outlets.accessLog != nil
        tracing = upstream.configuration.monitoring.tracing
        for listener in listeners {
            let acceptor = try Acceptor(listener.socket, on: loop, onExhausted: Self.logExhaustion) {
                [self] in
                accept($0, from: $1, at: listener)
            }
            acceptors.append(acceptor)
        }
        loop.startTicking(self)
    }

    /// Whether anything reads the records of single exchanges. If not, only what is counted is filled in.
    var publishesRecords: Bool { logsAccess || tracing.isOn }

    func pipeline(for plan: RoutePlan) -> RequestPipeline {
        RequestPipeline(plan: plan, steps: recipe(plan.admission, upstream))
    }

    func leaf(for host: HostName) async throws(Problem) -> LeafIssuer.Leaf {
        try await issuer.leaf(for: host, keepingUpTo: limits.cacheEntries)
    }

    // MARK: Change

    func apply(_ configuration: Configuration) {
        upstream.apply(configuration)
        limits = configuration.limits
        tracing = configuration.monitoring.tracing
        targets = SharedTargets()
        for session in sessions.values { session.handler?.rulesChanged() }
    }

    /// Acts on the chains that any loop has refused. No new request waits for this: each checks for itself.
    func tick(at now: Moment) {
        let withdrawals = upstream.services.standings.withdrawalCount
        guard withdrawals != withdrawalsSeen else { return }
        withdrawalsSeen = withdrawals
        upstream.reviewPools()
        for session in sessions.values { session.handler?.chainWithdrawn() }
    }

    func stopAccepting() { for acceptor in acceptors { acceptor.stop() } }

    /// Calls back when the last session has ended.
    func drain(idleGrace: Duration, then done: @escaping @Sendable () -> Void) {
        isDraining = true
        self.idleGrace = idleGrace
        onDrained = done
        for session in sessions.values { session.handler?.closeIfIdle() }
        reportIfDrained()
    }

    // MARK: Sessions

    func forget(_ session: CallerSession) {
        sessions[ObjectIdentifier(session)] = nil
        upstream.meter.count(.openCallers, by: -1)
        reportIfDrained()
        guard peakSessions > Self.crowdSize, sessions.count < peakSessions / 4 else { return }
        let wasVast = peakSessions > Self.vastCrowdSize
        peakSessions = sessions.count
        loop.after(.seconds(2)) { [issuer] in
            WorkerPool.computing.submit {
                if wasVast { issuer.forgetSessions() }
                linux_return_memory()
            }
        }
    }

    private func accept(_ socket: Socket, from client: SocketAddress, at listener: BoundListener) {
        guard let channel = try? Channel(socket, on: loop) else { return }
        acceptedCount += 1
        let session = CallerSession(number: acceptedCount, from: client, worker: self)
        sessions[ObjectIdentifier(session)] = session
        peakSessions = max(peakSessions, sessions.count)
        upstream.meter.count(.openCallers)
        session.hold(channel)
        if listener.isPlainProxy {
            HTTP1Caller.serve(channel, in: session, waiting: limits.headerTimeout)
        } else {
            loop.spawn { await ListenerHandshake(channel, at: listener, in: session).run() }
        }
    }

    private func reportIfDrained() {
        guard sessions.isEmpty, let onDrained else { return }
        self.onDrained = nil
        onDrained()
    }

    private static func logExhaustion(_ error: SystemError) {
        ServerLog.write(.acceptFailed, level: .error, ["detail": "Cannot accept a connection: \(error)."])
    }
}
