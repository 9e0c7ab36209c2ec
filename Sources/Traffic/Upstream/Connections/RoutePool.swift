import EventLoop
import HTTP
import Policy
import Support
import TLS
import Trust

/// One loop's connections along one route.
final class RoutePool {
    /// A ticket, with the certificates that its first handshake showed and their verdict.
    struct Resumption {
        let ticket: SessionTicket
        let verification: OriginLink.Verification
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
    /// The same, for the size of a request's header list.
    var lastHeaderListLimit = HTTP2Origin.usualHeaderListLimit
    private var dials = 0
    /// Requests that wait for one of those dials.
    private var waiting = 0
    private var hasLastDialPassed = false
    private let dialEnded = AsyncCondition()

    init(_ route: Route) {
        (self.route, expectsHTTP2) = (route, route.offersHTTP2)
        protocols = route.offersHTTP2 ? .http2AndHTTP1 : .http1
    }

    var hasConnections: Bool { busyCount > 0 || dials > 0 || !idle.isEmpty || !shared.isEmpty }

    func resumption(at now: Moment) -> Resumption? {
        guard let verification = resumption?.verification, !verification.standing.isWithdrawn else {
            return nil
        }
        // Once the verdict runs out, a full handshake may bring news, such as a fresh staple.
        let isCurrent = Timestamp.now < verification.proof.holdsUntil
        return isCurrent && now < verification.since + Self.resumptionLifetime ? resumption : nil
    }

    /// Holds the connections to the current limits and verdicts now, and not only when a request comes.
    func review(under limits: Limits) {
        for connection in shared
        where !connection.link.isUsable || connection.messageLimits != MessageLimits(limits) {
            connection.retire()
        }
        for connection in idle where !connection.link.isUsable { connection.retire() }
        for connection in idle.dropLast(limits.poolSize) { connection.retire() }
        for connection in idle { connection.setIdleDeadline() }
    }

    func retireAll() {
        for connection in shared { connection.retire() }
        for connection in idle { connection.retire() }
    }

    // MARK: Dials under way

    func beginDial() { dials += 1 }

    func endDial(hasPassed: Bool) {
        (dials, hasLastDialPassed) = (dials - 1, hasPassed)
        dialEnded.notify()
    }

    /// Returns whether it waited for one that passed. After a failure each request finds out for itself,
    /// so that none waits for a row of time-outs. Nor do more wait than the dials under way can carry.
    func awaitShareableDial(until deadline: Moment, on loop: EventLoop) async -> Bool {
        guard expectsHTTP2, waiting < dials * (lastStreamLimit - 1), loop.now < deadline else { return false }
        waiting += 1
        await dialEnded.wait(atMost: .milliseconds(deadline.milliseconds - loop.now.milliseconds), on: loop)
        waiting -= 1
        return hasLastDialPassed
    }

    // MARK: HTTP/2

    func add(_ connection: HTTP2Origin) { shared.append(connection) }
    func remove(_ connection: HTTP2Origin) { shared.removeAll { $0 === connection } }

    func sharedWithRoom(for needs: RequestNeeds) -> HTTP2Origin? { shared.first { $0.hasRoom(for: needs) } }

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
    /// gets only a connection that is well short of it and has nothing waiting to be read. A connection that
    /// holds a login is used however long it has been idle, since no other would do.
    func take(forReplayable isReplayable: Bool) -> HTTP1Origin? {
        if !isReplayable, let oldest = idle.first {
            provenIdleMilliseconds = max(provenIdleMilliseconds, oldest.idleMilliseconds)
        }
        while let connection = idle.last {
            let isFresh = connection.idleMilliseconds <= max(500, provenIdleMilliseconds * 3 / 4)
            guard isReplayable || isFresh || route.owner != nil else { return nil }
            idle.removeLast()
            if connection.link.isUsable, isReplayable || connection.isQuiet { return connection }
            connection.close()
        }
        return nil
    }
}
