import EventLoop
import Support
import TLS
import Trust

/// One loop's connections along one route.
final class RoutePool {
    /// A ticket, with the certificates that its first handshake showed.
    struct Resumption {
        let ticket: SessionTicket
        let evidence: Evidence
        /// When that handshake was. Later resumptions do not move it.
        let since: Moment
    }

    private static let idleLimit = 512
    /// So that an origin has to show its certificates again now and then.
    private static let resumptionLifetime = Duration.hours(1)

    let route: Route
    var resumption: Resumption?
    /// Those that carry an exchange.
    var busyCount = 0
    /// The most recently used last.
    private var idle: [OriginConnection] = []
    /// How long the origin has been seen to leave an idle connection open.
    private var provenIdleMilliseconds: Int64 = 0

    init(_ route: Route) { self.route = route }

    var hasConnections: Bool { busyCount > 0 || !idle.isEmpty }

    func resumption(at now: Moment) -> Resumption? {
        resumption.flatMap { now < $0.since + Self.resumptionLifetime ? $0 : nil }
    }

    func add(_ connection: OriginConnection) {
        if idle.count >= Self.idleLimit { idle.removeFirst().close() }
        idle.append(connection)
    }

    func remove(_ connection: OriginConnection) {
        if let index = idle.firstIndex(where: { $0 === connection }) { idle.remove(at: index) }
    }

    func originClosed(afterIdling milliseconds: Int64) { provenIdleMilliseconds = milliseconds }

    /// A request that cannot be repeated must not meet the origin's idle time-out on the wire, so it
    /// gets only a connection that is well short of it and has nothing waiting to be read.
    func take(forReplayable isReplayable: Bool) -> OriginConnection? {
        if !isReplayable, let oldest = idle.first {
            provenIdleMilliseconds = max(provenIdleMilliseconds, oldest.idleMilliseconds)
        }
        while let connection = idle.last {
            guard isReplayable || connection.idleMilliseconds <= max(500, provenIdleMilliseconds * 3 / 4)
            else {
                return nil
            }
            idle.removeLast()
            if connection.isUsable, isReplayable || connection.isQuiet { return connection }
            connection.close()
        }
        return nil
    }
}
