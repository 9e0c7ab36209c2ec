import EventLoop

/// The decisions of one route's pool: which idle HTTP/1.1 connection a request gets, and whether a request
/// waits for a dial that is under way. It has no socket and no clock.
struct PoolState<Connection: AnyObject> {
    /// What the next connection is offered, and what it is likely to speak.
    enum Protocols {
        case http1Only
        /// Both are offered, and the origin last chose HTTP/1.1.
        case expectingHTTP1
        case expectingHTTP2
    }

    private struct Idle {
        let connection: Connection
        let since: Moment
    }

    /// No origin is expected to close a connection that has been idle for less than this.
    static var safeIdleMilliseconds: Int64 { 500 }

    private(set) var protocols: Protocols
    /// How many streams to put on an HTTP/2 connection whose own limit has yet to arrive.
    var streamLimit = 100
    /// The most recently used is last.
    private var idle: [Idle] = []
    /// How long the origin has been seen to leave an idle connection open.
    private var provenIdleMilliseconds: Int64 = 0
    private var busyCount = 0
    private var dialCount = 0
    /// Requests that wait for one of the dials.
    private var waitingCount = 0

    init(offersHTTP2: Bool) { protocols = offersHTTP2 ? .expectingHTTP2 : .http1Only }

    var idleConnections: [Connection] { idle.map(\.connection) }
    var oldestIdle: Connection? { idle.first?.connection }
    var isEmpty: Bool { idle.isEmpty && busyCount == 0 && dialCount == 0 }

    // MARK: HTTP/1.1 connections

    mutating func exchangeBegan() { busyCount += 1 }
    mutating func exchangeEnded() { busyCount -= 1 }

    mutating func addIdle(_ connection: Connection, since: Moment) {
        idle.append(Idle(connection: connection, since: since))
    }

    mutating func removeIdle(_ connection: Connection) {
        if let index = idle.firstIndex(where: { $0.connection === connection }) { idle.remove(at: index) }
    }

    /// Removes the oldest connection if there are more than `limit`. Close it, and ask again.
    mutating func takeSurplus(over limit: Int) -> Connection? {
        idle.count > limit ? idle.removeFirst().connection : nil
    }

    mutating func originClosedIdle(after milliseconds: Int64) { provenIdleMilliseconds = milliseconds }

    /// The most recently used connection. A request that cannot be sent again must not cross the origin's
    /// idle time-out on the wire, so it gets one only if that is well short of the time-out.
    mutating func takeIdle(at now: Moment, mustBeFresh: Bool) -> Connection? {
        guard let oldest = idle.first, let newest = idle.last else { return nil }
        if mustBeFresh {
            provenIdleMilliseconds = max(provenIdleMilliseconds, now.milliseconds(since: oldest.since))
            let limit = max(Self.safeIdleMilliseconds, provenIdleMilliseconds * 3 / 4)
            guard now.milliseconds(since: newest.since) <= limit else { return nil }
        }
        return idle.removeLast().connection
    }

    // MARK: Dials

    mutating func dialBegan() { dialCount += 1 }
    mutating func dialEnded() { dialCount -= 1 }

    /// Notes what the origin chose when it was offered both protocols.
    mutating func originChose(http2: Bool) {
        if protocols != .http1Only { protocols = http2 ? .expectingHTTP2 : .expectingHTTP1 }
    }

    mutating func requireHTTP1() { protocols = .http1Only }

    /// Returns whether the request is to wait for a dial, and not make its own. No more wait than the dials
    /// under way can carry beside the requests that began them.
    mutating func beginWaiting() -> Bool {
        guard protocols == .expectingHTTP2, waitingCount < dialCount * (streamLimit - 1) else { return false }
        waitingCount += 1
        return true
    }

    mutating func endWaiting() { waitingCount -= 1 }
}
