import Addresses
import HTTP
import Support
import TLS

/// Each of these holds under whichever rules are in force when it is ready.
extension Upstream {
    package func stream(to destination: Destination, for client: SocketAddress?, needs: RequestNeeds)
        async throws(Refusal) -> any OriginStream
    {
        if !needs.needsNewConnection, let ready = try await pooledStream(to: destination, needs: needs) {
            meter.count(.poolHits)
            return ready
        }
        return try await dialStream(to: destination, for: client, goal: .request, needs: needs)
    }

    /// Makes sure that the origin passes now, and leaves a connection to it in the pool.
    package func ensureReady(_ destination: Destination, for client: SocketAddress?) async throws(Refusal) {
        let needs = RequestNeeds(isReplayable: true)
        if let ready = try await pooledStream(to: destination, needs: needs) { return ready.release() }
        try await dialStream(to: destination, for: client, goal: .readiness, needs: needs).release()
    }

    /// A connection of the caller's own, to relay bytes on or to pass through.
    package func link(to destination: Destination, for client: SocketAddress) async throws(Refusal)
        -> OriginLink
    {
        try await dial(destination, for: client, goal: .readiness) { _ in .unnamed }
    }

    /// Waits for a connection that is being dialled, if it may turn out to have room for many.
    private func pooledStream(to destination: Destination, needs: RequestNeeds) async throws(Refusal)
        -> (any OriginStream)?
    {
        while true {
            let plan = try await plan(for: destination)
            if let ready = plan.takeStream(for: needs) { return ready }
            guard !needs.needsHTTP1, await plan.pool.awaitShareableDial() else { return nil }
        }
    }

    private func dialStream(
        to destination: Destination, for client: SocketAddress?, goal: Dial.Goal, needs: RequestNeeds
    ) async throws(Refusal) -> any OriginStream {
        let pool = try await plan(for: destination).pool
        var hasPassed = false
        pool.beginDial()
        defer { pool.endDial(hasPassed: hasPassed) }
        let link = try await dial(destination, for: client, goal: goal) {
            needs.needsHTTP1 ? .http1 : $0.protocols
        }
        hasPassed = true
        if !needs.needsHTTP1 { link.plan.pool.expectsHTTP2 = link.speaksHTTP2 }
        guard link.speaksHTTP2 else { return HTTP1Origin(link) }
        guard let connection = HTTP2Origin(link) else {
            link.channel.close()
            throw .fault(.overloaded, detail: "there is no memory for another HTTP/2 connection")
        }
        return HTTP2OriginStream(on: connection)
    }

    private func dial(
        _ destination: Destination, for client: SocketAddress?, goal: Dial.Goal,
        offering protocols: (RoutePool) -> ApplicationProtocols
    ) async throws(Refusal) -> OriginLink {
        while true {
            let plan = try await plan(for: destination)
            let link = try await Dial(plan.admission, for: client, through: self).open(
                for: plan, goal: goal, speaking: protocols(plan.pool))
            // The rules may have changed in the meantime.
            let current: Plan
            do { current = try await self.plan(for: destination) } catch {
                link.channel.close()
                throw error
            }
            if current.pool.route == plan.pool.route, current.adopt(link) { return link }
            link.channel.close()
        }
    }
}
