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
        /// After this a full handshake may bring news, such as a fresh staple.
        let holdsUntil: Timestamp
    }

    /// So that an origin has to show its certificates again now and then.
    private static let resumptionLifetime = Duration.hours(1)

    let route: Route
    var resumption: Resumption?
    /// HTTP/1.1 connections that carry an exchange.
    var busyCount = 0
    /// The most recently used last.
    private var idle: [HTTP1Origin] = []
    /// How long the origin has been seen to leave an idle connection open.
    private var provenIdleMilliseconds: Int64 = 0
    private var shared: [HTTP2Origin] = []
    /// What the origin is offered.
    private(set) var protocols: ApplicationProtocols
    /// True until the origin has chosen otherwise.
    var expectsHTTP2: Bool
    /// How many streams to put on a connection whose own limit has yet to arrive.
    var lastStreamLimit = 100
    private var dials = 0
    private var hasLastDialPassed = false
    private let dialEnded = Signal()

    init(_ route: Route) {
        (self.route, expectsHTTP2) = (route, route.offersHTTP2)
        protocols = route.offersHTTP2 ? .http2AndHTTP1 : .http1
    }

    var hasConnections: Bool { busyCount > 0 || dials > 0 || !idle.isEmpty || !shared.isEmpty }

    func resumption(at now: Moment) -> Resumption? {
        resumption.flatMap {
            now < $0.since + Self.resumptionLifetime && Timestamp.now < $0.holdsUntil ? $0 : nil
        }
    }

    // MARK: Dials under way

    func beginDial() { dials += 1 }

    func endDial(hasPassed: Bool) {
        (dials, hasLastDialPassed) = (dials - 1, hasPassed)
        dialEnded.notify()
    }

    /// Returns whether it waited for one that passed. After a failure each request finds out for itself,
    /// so that none waits for a row of time-outs.
    func awaitShareableDial() async -> Bool {
        guard expectsHTTP2, dials > 0 else { return false }
        await dialEnded.wait()
        return hasLastDialPassed
    }

    // MARK: HTTP/2

    func add(_ connection: HTTP2Origin) { shared.append(connection) }
    func remove(_ connection: HTTP2Origin) { shared.removeAll { $0 === connection } }

    func sharedWithRoom(forReplayable isReplayable: Bool) -> HTTP2Origin? {
        shared.first { $0.hasRoom && (isReplayable || $0.isCalm) }
    }

    /// Origins that ask for an identity by path say so, since HTTP/2 has no way to ask late.
    func insistOnHTTP1() {
        (protocols, expectsHTTP2) = (.http1, false)
        for connection in shared { connection.retire() }
    }

    // MARK: HTTP/1.1

    func add(_ connection: HTTP1Origin) {
        while idle.count >= connection.link.limits.poolSize { idle.removeFirst().close() }
        idle.append(connection)
    }

    func remove(_ connection: HTTP1Origin) {
        if let index = idle.firstIndex(where: { $0 === connection }) { idle.remove(at: index) }
    }

    func originClosed(afterIdling milliseconds: Int64) { provenIdleMilliseconds = milliseconds }

    /// A request that cannot be repeated must not meet the origin's idle time-out on the wire, so it
    /// gets only a connection that is well short of it and has nothing waiting to be read.
    func take(forReplayable isReplayable: Bool) -> HTTP1Origin? {
        if !isReplayable, let oldest = idle.first {
            provenIdleMilliseconds = max(provenIdleMilliseconds, oldest.idleMilliseconds)
        }
        while let connection = idle.last {
            guard isReplayable || connection.idleMilliseconds <= max(500, provenIdleMilliseconds * 3 / 4)
            else {
                return nil
            }
            idle.removeLast()
            if connection.link.isUsable, isReplayable || connection.isQuiet { return connection }
            connection.close()
        }
        return nil
    }
}
