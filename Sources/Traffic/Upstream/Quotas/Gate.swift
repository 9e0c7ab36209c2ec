import Addresses
import EventLoop
import Policy
import Support

/// The queue in front of one limit of one rule, over all loops. `QueueState` decides, and this wakes those who wait.
final class Gate: Sendable {
    /// Who takes turns with whom.
    enum Party: Hashable, Sendable {
        case caller(CallerName)
        /// A caller in a configuration that lists none.
        case client(IPAddress)
        case gateway

        init(caller: CallerName?, client: SocketAddress?) {
            switch (caller, client) {
            case (let caller?, _): self = .caller(caller)
            case (nil, let client?): self = .client(client.ip)
            case (nil, nil): self = .gateway
            }
        }
    }

    final class Ticket: Hashable, Sendable {
        /// The pool whose connections could serve it in place of a permit.
        let pool: ObjectIdentifier
        private let condition: LoopBound<AsyncCondition>

        init(waking condition: AsyncCondition, on loop: EventLoop, for pool: RoutePool) {
            self.pool = ObjectIdentifier(pool)
            self.condition = LoopBound(condition, on: loop)
        }

        func wake() { condition.post { $0.notify() } }

        static func == (left: Ticket, right: Ticket) -> Bool { left === right }
        func hash(into hasher: inout Hasher) { hasher.combine(ObjectIdentifier(self)) }
    }

    typealias State = QueueState<Ticket, Party>

    /// How often a busy HTTP/2 connection is retired for those who wait.
    private static let drainInterval = Duration.milliseconds(500)

    private let state = Guarded(State())
    /// The loops that have held a connection under this limit.
    private let holders = Guarded<[ObjectIdentifier: LoopBound<Upstream>]>([:])
    private let lastDrain = Guarded(Moment(milliseconds: 0))

    var next: Ticket? { state.withLock { $0.next } }

    func takeFree(limit: Int) -> Bool { state.withLock { $0.takeFree(limit: limit) } }
    func claim(_ ticket: Ticket) -> State.Standing { state.withLock { $0.claim(ticket) } }
    func release() { wake(state.withLock { $0.release() }) }

    func join(_ ticket: Ticket, as party: Party, limit: Int, room: Int) {
        wake(state.withLock { $0.join(ticket, as: party, limit: limit, room: room) })
    }

    func leave(_ ticket: Ticket, wasServed: Bool) {
        wake(state.withLock { $0.leave(ticket, wasServed: wasServed) })
    }

    /// Who gets an idle connection of this pool. Nil if it is to be closed instead.
    func taker(ofConnectionIn pool: RoutePool) -> Ticket? {
        let offered = ObjectIdentifier(pool)
        return state.withLock { $0.taker { $0.pool == offered } }
    }

    /// Wakes the first few who could use a connection of this pool.
    func wake(_ count: Int, waitingFor pool: RoutePool) {
        let wanted = ObjectIdentifier(pool)
        wake(Array(state.withLock { $0.waiting { $0.pool == wanted } }.prefix(count)))
    }

    private func wake(_ tickets: [Ticket]) { for ticket in tickets { ticket.wake() } }

    // MARK: Connections that others hold

    func addHolder(_ upstream: Upstream) {
        let key = ObjectIdentifier(upstream)
        let holder = LoopBound(upstream, on: upstream.loop)
        holders.withLock { $0[key] = holder }
    }

    /// Has every loop give up an idle connection, if anybody still waits by then.
    func askForIdleConnections() {
        guard next != nil else { return }
        for holder in holders.withLock({ Array($0.values) }) {
            holder.post { [self] in $0.offerIdleConnection(to: self) }
        }
    }

    /// Whether a busy HTTP/2 connection of this pool should be retired, because the next in line cannot use it.
    func wantsDrain(of pool: RoutePool, at now: Moment) -> Bool {
        guard let next, next.pool != ObjectIdentifier(pool) else { return false }
        return lastDrain.withLock { last in
            guard last + Self.drainInterval <= now else { return false }
            last = now
            return true
        }
    }
}
