import EventLoop
import HTTP
import Policy
import Support
import TLS

/// One loop's connections along one route. `PoolState` decides, and this acts on the connections.
final class RoutePool {
    let route: Route
    var state: PoolState<HTTP1Origin>
    var resumption: Resumption?
    /// The size of header list to assume for an HTTP/2 connection whose own limit has yet to arrive.
    var headerListLimit = HTTP2Origin.usualHeaderListLimit
    private let loop: EventLoop
    private var multiplexed: [HTTP2Origin] = []
    private var hasLastDialPassed = false
    private let dialEnded = AsyncCondition()

    init(_ route: Route, on loop: EventLoop) {
        self.route = route
        self.loop = loop
        state = PoolState(offersHTTP2: route.offersHTTP2)
    }

    var hasConnections: Bool { !state.isEmpty || !multiplexed.isEmpty }

    /// What the origin is offered by ALPN.
    var protocols: ApplicationProtocols { state.protocols == .http1Only ? .http1 : .http2AndHTTP1 }

    /// The ticket to offer, if it is still good.
    var usableResumption: Resumption? { resumption?.isUsable(at: loop.now) == true ? resumption : nil }

    /// Holds the connections to the current limits and verdicts now, and not only when a request comes.
    func review(under limits: Limits) {
        for connection in multiplexed {
            if !connection.link.isUsable || connection.messageLimits != MessageLimits(limits) {
                connection.retire()
            }
        }
        while let surplus = state.takeSurplus(over: limits.poolSize) { surplus.retire() }
        for connection in state.idleConnections {
            if connection.link.isUsable { connection.setIdleDeadline() } else { connection.retire() }
        }
    }

    func retireAll() {
        for connection in multiplexed { connection.retire() }
        for connection in state.idleConnections { connection.retire() }
    }

    // MARK: Under `max_connections`

    var hasIdle: Bool { state.oldestIdle != nil || multiplexed.contains(where: \.isIdle) }

    func closeOneIdle() {
        if let connection = state.oldestIdle { return connection.retire() }
        multiplexed.first(where: \.isIdle)?.retire()
    }

    /// Lets a waiting request have an idle connection, or else closes one so that the next in line can dial.
    func offerIdle(to gate: Gate) {
        guard gate.next != nil else { return }
        if let taker = gate.taker(ofConnectionIn: self) { taker.wake() } else { closeOneIdle() }
    }

    // MARK: Dials under way

    func beginDial() { state.dialBegan() }

    func endDial(hasPassed: Bool) {
        state.dialEnded()
        hasLastDialPassed = hasPassed
        dialEnded.notify()
    }

    /// Returns whether it is worth looking in the pool again. After a failure each request dials for itself,
    /// so that none waits for a row of time-outs.
    func awaitShareableDial(until deadline: Moment) async -> Bool {
        guard loop.now < deadline, state.beginWaiting() else { return false }
        await dialEnded.wait(atMost: .milliseconds(deadline.milliseconds(since: loop.now)), on: loop)
        state.endWaiting()
        return hasLastDialPassed
    }

    // MARK: HTTP/2

    func add(_ connection: HTTP2Origin) { multiplexed.append(connection) }
    func remove(_ connection: HTTP2Origin) { multiplexed.removeAll { $0 === connection } }

    func multiplexed(withRoomFor needs: RequestNeeds) -> HTTP2Origin? {
        multiplexed.first { $0.hasRoom(for: needs) }
    }

    /// For an origin that answers HTTP_1_1_REQUIRED, as one does that asks for an identity by path.
    func requireHTTP1() {
        state.requireHTTP1()
        for connection in multiplexed { connection.retire() }
    }

    // MARK: HTTP/1.1

    func addIdle(_ connection: HTTP1Origin, since: Moment) {
        state.addIdle(connection, since: since)
        while let surplus = state.takeSurplus(over: connection.link.limits.poolSize) { surplus.close() }
        if let permit = connection.link.permit { offerIdle(to: permit.quota.gate) }
    }

    func takeIdle(for needs: RequestNeeds) -> HTTP1Origin? {
        // A connection that holds a login is used however long it has been idle, since no other would do.
        let mustBeFresh = !needs.isReplayable && route.owner == nil
        while let connection = state.takeIdle(at: loop.now, mustBeFresh: mustBeFresh) {
            // An idle connection with something to read may be about to close.
            if connection.link.isUsable, needs.isReplayable || connection.link.channel.isQuiet {
                return connection
            }
            connection.close()
        }
        return nil
    }
}
