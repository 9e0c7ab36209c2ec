import Addresses
import CLinux
import Credentials
import EventLoop
import Journal
import Policy
import Support
import TLS
import Telemetry
import Upstream

/// One loop's share of the proxy: the callers that it accepted, and its own pool.
final class Worker: Ticking {
    let loop: EventLoop
    let upstream: Upstream
    private let mint: LeafIssuer
    let quotas: Quotas
    let vault: CredentialVault
    let logsAccess: Bool
    private(set) var limits: Limits
    private(set) var isDraining = false
    /// In a drain, how long after its last use a caller's connection is kept open for one more request.
    private(set) var idleGrace = Duration.zero
    var targets = SharedTargets()

    private var acceptors: [Acceptor] = []
    private var sessions: [ObjectIdentifier: CallerSession] = [:]
    /// The most sessions since memory was last given back.
    private var peak = 0
    private var acceptedCount = 0
    private var withdrawalsSeen = 0
    private var onDrained: (@Sendable () -> Void)?

    init(
        _ upstream: Upstream, entrances: [BoundListener], mint: LeafIssuer, quotas: Quotas,
        vault: CredentialVault
    )
        throws(SystemError)
    {
        (self.upstream, self.mint, self.quotas, self.vault) = (upstream, mint, quotas, vault)
        (loop, limits) = (upstream.loop, upstream.configuration.limits)
        logsAccess = upstream.services.traffic.accessLog != nil
        for entrance in entrances {
            acceptors.append(
                try Acceptor(entrance.socket, on: loop, onExhausted: Self.logExhaustion) { [self] in
                    accept($0, from: $1, at: entrance)
                })
        }
        loop.startTicking(self)
    }

    /// Acts on the chains that any loop has refused. No new request waits for this: each checks for itself.
    func tick(at now: Moment) {
        let count = upstream.services.standings.withdrawalCount
        guard exchange(&withdrawalsSeen, with: count) != count else { return }
        upstream.reviewPools()
        for session in sessions.values { session.occupant?.chainWithdrawn() }
    }

    func apply(_ configuration: Configuration) {
        upstream.apply(configuration)
        (limits, targets) = (configuration.limits, SharedTargets())
        for session in sessions.values { session.occupant?.rulesChanged() }
    }

    func leaf(for host: HostName) async throws(Problem) -> LeafIssuer.Leaf {
        try await mint.leaf(for: host, keepingUpTo: limits.cacheEntries)
    }

    func stopAccepting() { for acceptor in acceptors { acceptor.stop() } }

    /// Calls back when the last exchange has ended.
    func drain(idleGrace: Duration, then done: @escaping @Sendable () -> Void) {
        self.idleGrace = idleGrace
        (isDraining, onDrained) = (true, done)
        for session in sessions.values { session.occupant?.closeIfIdle() }
        if sessions.isEmpty { onDrained.take()?() }
    }

    func forget(_ session: CallerSession) {
        sessions[ObjectIdentifier(session)] = nil
        upstream.meter.count(.openCallers, by: -1)
        if sessions.isEmpty { onDrained.take()?() }
        guard peak > 256, sessions.count < peak / 4 else { return }
        peak = sessions.count
        loop.after(.seconds(2)) { WorkerPool.computing.submit { linux_return_memory() } }
    }

    private func accept(_ socket: Socket, from client: SocketAddress, at entrance: BoundListener) {
        guard let channel = try? Channel(socket, on: loop) else { return }
        acceptedCount += 1
        let session = CallerSession(number: acceptedCount, from: client, worker: self)
        sessions[ObjectIdentifier(session)] = session
        peak = max(peak, sessions.count)
        upstream.meter.count(.openCallers)
        session.hold(channel)
        if entrance.isPlainProxy {
            HTTP1Caller(channel, in: session, waiting: limits.headerTimeout)
        } else {
            loop.spawn { await ListenerHandshake(channel, at: entrance, in: session).run() }
        }
    }

    private static func logExhaustion(_ error: SystemError) {
        ServerLog.write(.acceptFailed, level: .error, ["detail": "Cannot accept a connection: \(error)."])
    }
}
