import Addresses
import EventLoop
import HTTP
import Support
import TLS

/// The ways to get a connection. Each passes under the rules that are in force when it is ready.
extension Upstream {
    /// `refresh` is the request's last chance to change, once all waiting is over and before it counts against
    /// the rule's rate. It returns whether it has waited for anything itself.
    package func stream(
        to destination: Destination, for requester: Requester, needs: RequestNeeds, turn: Turn = Turn(),
        refresh: () async throws(Refusal) -> Bool = { () throws(Refusal) in false }
    ) async throws(Refusal) -> any OriginStream {
        try await withinRate(of: plan(for: destination), for: requester, turn: turn) {
            () async throws(Refusal) in
            let stream = try await pooledOrNewStream(
                to: destination, for: requester, needs: needs, turn: turn)
            do throws(Refusal) {
                guard try await refresh() else { return stream }
            } catch {
                stream.release()
                throw error
            }
            // In the meantime the origin may have closed the connection, or its certificate been revoked.
            if stream.isOpen, !stream.link.isWithdrawn { return stream }
            stream.close()
            return try await pooledOrNewStream(to: destination, for: requester, needs: needs, turn: turn)
        }
    }

    /// Makes sure that the origin passes now, and leaves a connection to it in the pool. At the rule's
    /// `max_connections` it does neither: the request will wait, and can be told why in an HTTP answer.
    package func ensureReady(_ destination: Destination, for requester: Requester) async throws(Refusal) {
        let needs = RequestNeeds(isReplayable: true)
        if let ready = try await pooledStream(to: destination, needs: needs) { return ready.release() }
        let quota = try await plan(for: destination).connections
        if let quota, !quota.gate.takeFree(limit: quota.limit) { return }
        try await dialStream(
            to: destination, for: requester, goal: .readiness, needs: needs, permit: quota.map(Permit.init)
        ).release()
    }

    /// A connection of the caller's own, to relay bytes on or to pass through. It counts as one request.
    package func link(to destination: Destination, for requester: Requester, turn: Turn)
        async throws(Refusal) -> OriginLink
    {
        try await withinRate(of: plan(for: destination), for: requester, turn: turn) {
            () async throws(Refusal) in
            let room = try await roomForConnection(to: destination, for: requester, needs: nil, turn: turn)
            let permit: Permit? = if case .permit(let permit) = room { permit } else { nil }
            return try await dial(destination, for: requester, goal: .readiness, permit: permit) {
                $0.admission.relayProtocols
            }
        }
    }

    private func pooledOrNewStream(
        to destination: Destination, for requester: Requester, needs: RequestNeeds, turn: Turn
    ) async throws(Refusal) -> any OriginStream {
        if !needs.needsNewConnection, let ready = try await pooledStream(to: destination, needs: needs) {
            meter.count(.poolHits)
            return ready
        }
        switch try await roomForConnection(to: destination, for: requester, needs: needs, turn: turn) {
        case .stream(let ready):
            meter.count(.poolHits)
            return ready
        case .permit(let permit):
            return try await dialStream(
                to: destination, for: requester, goal: .request, needs: needs, permit: permit)
        case nil:
            return try await dialStream(
                to: destination, for: requester, goal: .request, needs: needs, permit: nil)
        }
    }

    /// Nil if the rule does not limit connections. Without `needs`, no pooled connection will do.
    private func roomForConnection(
        to destination: Destination, for requester: Requester, needs: RequestNeeds?, turn: Turn
    ) async throws(Refusal) -> Admitted? {
        let plan = try await plan(for: destination)
        guard let quota = plan.connections else { return nil }
        return try await wait(for: quota, of: plan, as: requester, turn: turn) {
            guard let needs, !needs.needsNewConnection else { return nil }
            // A reload during the wait may have replaced the plan.
            return self.knownPlan(for: destination)?.takePooled(for: needs)
        }
    }

    /// Waits for a connection that is being dialled, if it may turn out to have room for many, but no longer
    /// than a dial of its own could take to connect.
    private func pooledStream(to destination: Destination, needs: RequestNeeds) async throws(Refusal)
        -> (any OriginStream)?
    {
        let start = loop.now
        while true {
            let plan = try await plan(for: destination)
            if let ready = plan.takePooled(for: needs) { return ready }
            let deadline = start + plan.admission.limits(given: configuration.limits).connectTimeout
            guard !needs.needsHTTP1, needs.headerListSize <= plan.pool.headerListLimit,
                await plan.pool.awaitShareableDial(until: deadline)
            else { return nil }
        }
    }

    private func dialStream(
        to destination: Destination, for requester: Requester, goal: OriginConnector.Goal,
        needs: RequestNeeds,
        permit: Permit?
    ) async throws(Refusal) -> any OriginStream {
        let pool: RoutePool
        do { pool = try await plan(for: destination).pool } catch {
            permit?.release()
            throw error
        }
        var hasPassed = false
        pool.beginDial()
        defer { pool.endDial(hasPassed: hasPassed) }
        let link = try await dial(destination, for: requester, goal: goal, permit: permit) {
            needs.needsHTTP1 ? .http1 : $0.pool.protocols
        }
        hasPassed = true
        if !needs.needsHTTP1 { link.plan.pool.state.originChose(http2: link.speaksHTTP2) }
        guard link.speaksHTTP2 else { return HTTP1Origin(link) }
        guard let connection = HTTP2Origin(link) else {
            link.channel.close()
            throw .fault(.overloaded, detail: "there is no memory for another HTTP/2 connection")
        }
        permit?.quota.gate.wake(link.plan.pool.state.streamLimit, waitingFor: link.plan.pool)
        return HTTP2OriginStream(on: connection, for: needs)
    }

    /// The permit goes to the link, or is released.
    private func dial(
        _ destination: Destination, for requester: Requester, goal: OriginConnector.Goal, permit: Permit?,
        offering protocols: (RoutePlan) -> ApplicationProtocols
    ) async throws(Refusal) -> OriginLink {
        var permit = permit
        defer { permit?.release() }
        while true {
            let plan = try await plan(for: destination)
            let connector = OriginConnector(plan.admission, for: requester, through: self)
            let link = try await open(
                with: Failover(connector, among: plan.partner), for: plan, goal: goal,
                speaking: protocols(plan))
            // The rules may have changed in the meantime, or another dial found the chain wanting.
            let current: RoutePlan
            do { current = try await self.plan(for: destination) } catch {
                link.channel.close()
                throw error
            }
            if current.pool.route == plan.pool.route, !link.isWithdrawn, current.adopt(link) {
                if let permit = permit.take() { hold(permit, for: link) }
                return link
            }
            link.channel.close()
        }
    }

    /// A link to the first endpoint that passes.
    func open(
        with failover: Failover, for plan: RoutePlan, goal: OriginConnector.Goal,
        speaking protocols: ApplicationProtocols
    ) async throws(Refusal) -> OriginLink {
        let link = try await failover.run { addresses async throws(Refusal) in
            try await failover.connector.open(at: addresses, for: plan, goal: goal, speaking: protocols)
        }
        if plan.partner.state.hasAlternatives { link.placement = Placement(failover, of: plan) }
        if case .passedThrough = link.clearance {
            link.unfinishedDial = failover
            // The caller may never send its hello.
            failover.recordFailures()
        } else {
            failover.passed()
        }
        return link
    }
}
