import Addresses
import EventLoop
import HTTP
import Support
import TLS

/// The ways to get a connection. Each passes under the rules that are in force when it is ready.
extension Upstream {
    package func stream(to destination: Destination, for requester: Requester, needs: RequestNeeds)
        async throws(Refusal) -> any OriginStream
    {
        if !needs.needsNewConnection, let ready = try await pooledStream(to: destination, needs: needs) {
            meter.count(.poolHits)
            return ready
        }
        return try await dialStream(to: destination, for: requester, goal: .request, needs: needs)
    }

    /// Makes sure that the origin passes now, and leaves a connection to it in the pool.
    package func ensureReady(_ destination: Destination, for requester: Requester) async throws(Refusal) {
        let needs = RequestNeeds(isReplayable: true)
        if let ready = try await pooledStream(to: destination, needs: needs) { return ready.release() }
        try await dialStream(to: destination, for: requester, goal: .readiness, needs: needs).release()
    }

    /// A connection of the caller's own, to relay bytes on or to pass through.
    package func link(to destination: Destination, for requester: Requester) async throws(Refusal)
        -> OriginLink
    {
        try await dial(destination, for: requester, goal: .readiness) { $0.admission.relayProtocols }
    }

    /// Waits for a connection that is being dialled, if it may turn out to have room for many, but no longer
    /// than a dial of its own could take to connect.
    private func pooledStream(to destination: Destination, needs: RequestNeeds) async throws(Refusal)
        -> (any OriginStream)?
    {
        let deadline = loop.now + configuration.limits.connectTimeout
        while true {
            let plan = try await plan(for: destination)
            if let ready = plan.takeStream(for: needs) { return ready }
            guard !needs.needsHTTP1, needs.headerListSize <= plan.pool.headerListLimit,
                await plan.pool.awaitShareableDial(until: deadline)
            else { return nil }
        }
    }

    private func dialStream(
        to destination: Destination, for requester: Requester, goal: OriginConnector.Goal, needs: RequestNeeds
    ) async throws(Refusal) -> any OriginStream {
        let pool = try await plan(for: destination).pool
        var hasPassed = false
        pool.beginDial()
        defer { pool.endDial(hasPassed: hasPassed) }
        let link = try await dial(destination, for: requester, goal: goal) {
            needs.needsHTTP1 ? .http1 : $0.pool.protocols
        }
        hasPassed = true
        if !needs.needsHTTP1 { link.plan.pool.state.originChose(http2: link.speaksHTTP2) }
        guard link.speaksHTTP2 else { return HTTP1Origin(link) }
        guard let connection = HTTP2Origin(link) else {
            link.channel.close()
            throw .fault(.overloaded, detail: "there is no memory for another HTTP/2 connection")
        }
        return HTTP2OriginStream(on: connection, for: needs)
    }

    private func dial(
        _ destination: Destination, for requester: Requester, goal: OriginConnector.Goal,
        offering protocols: (RoutePlan) -> ApplicationProtocols
    ) async throws(Refusal) -> OriginLink {
        while true {
            let plan = try await plan(for: destination)
            let link = try await OriginConnector(plan.admission, for: requester, through: self).open(
                for: plan, goal: goal, speaking: protocols(plan))
            // The rules may have changed in the meantime, or another dial found the chain wanting.
            let current: RoutePlan
            do { current = try await self.plan(for: destination) } catch {
                link.channel.close()
                throw error
            }
            if current.pool.route == plan.pool.route, !link.isWithdrawn, current.adopt(link) { return link }
            link.channel.close()
        }
    }
}
