import EventLoop
import Support
import TLS

/// Holds requests and connections to their rule's limits.
extension Upstream {
    enum Admitted {
        case permit(Permit)
        /// A pooled connection came free first. It has a permit of its own.
        case stream(any OriginStream)
    }

    /// How long a request counts against the rate. The margin is for requests that travel at different speeds.
    private static let rateWindow = Duration.milliseconds(1010)

    /// Runs `connect` once the rate allows another request. The request counts from when it can leave, so that
    /// those which waited for the same dial do not arrive on top of the next second's.
    func withinRate<Value>(
        of plan: RoutePlan, for requester: Requester, turn: Turn, _ connect: () async throws(Refusal) -> Value
    ) async throws(Refusal) -> Value {
        guard let quota = plan.rate,
            case .permit(let permit) = try await wait(for: quota, of: plan, as: requester, turn: turn)
        else { return try await connect() }
        do {
            let value = try await connect()
            turn.count(permit, for: Self.rateWindow, on: loop)
            return value
        } catch {
            permit.release()
            throw error
        }
    }

    /// Waits for a permit. `takePooled` is asked for a connection whenever one may have come free.
    func wait(
        for quota: Quota, of plan: RoutePlan, as requester: Requester, turn: Turn,
        takePooled: (() -> (any OriginStream)?)? = nil
    ) async throws(Refusal) -> Admitted {
        let gate = quota.gate
        if let permit = turn.reclaimPermit(under: quota) { return .permit(permit) }
        if gate.takeFree(limit: quota.limit) { return .permit(Permit(quota: quota)) }
        let start = loop.now
        let deadline = start + (quota.maxWait - .milliseconds(turn.millisecondsWaited))
        let ticket = Gate.Ticket(waking: turn.changed, on: loop, for: plan.pool)
        let party = Gate.Party(caller: plan.admission.destination.caller, client: requester.client)
        gate.join(ticket, as: party, limit: quota.limit, room: quota.maxWaiting)
        gate.askForIdleConnections()
        defer {
            turn.millisecondsWaited += loop.now.milliseconds(since: start)
            gate.askForIdleConnections()
        }
        while !turn.isCancelled {
            switch gate.claim(ticket) {
            case .admitted: return .permit(Permit(quota: quota))
            case .turnedAway: throw quota.refusal(isQueueFull: true)
            case .waiting: break
            }
            if let takePooled {
                if let stream = takePooled() {
                    gate.leave(ticket, wasServed: true)
                    return .stream(stream)
                }
                // Whatever is still idle there is of no use to this request, and only holds a permit.
                plan.pool.closeOneIdle()
            }
            guard loop.now < deadline else { break }
            await turn.changed.wait(atMost: .milliseconds(deadline.milliseconds(since: loop.now)), on: loop)
        }
        gate.leave(ticket, wasServed: false)
        turn.hasLeftQueue = turn.isCancelled
        throw quota.refusal(isQueueFull: false)
    }

    /// Keeps the permit until the connection has closed.
    func hold(_ permit: Permit, for link: OriginLink) {
        link.permit = permit
        permit.quota.gate.addHolder(self)
        countedLinks[ObjectIdentifier(link)] = link
        link.channel.onClosed = { [self] in
            countedLinks[ObjectIdentifier(link)] = nil
            link.takePermit()?.release()
        }
    }

    func offerIdleConnection(to gate: Gate) {
        let holder = countedLinks.values.first { $0.permit?.quota.gate === gate && $0.plan.pool.hasIdle }
        holder?.plan.pool.offerIdle(to: gate)
    }
}
