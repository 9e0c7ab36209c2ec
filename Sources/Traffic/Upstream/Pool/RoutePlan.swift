import PKI
import Telemetry

/// All that has been decided about a destination, kept so that a request looks nothing up.
package final class RoutePlan {
    package let admission: Admission
    /// False once the rules or the identities have changed. Ask for a new plan then.
    package internal(set) var isCurrent = true
    /// Made by `Upstream.account(for:)`, when traffic is first counted under the plan.
    var account: TrafficAccount?

    let identity: Identity?
    let pool: RoutePool
    let partner: Partner
    let rate: Quota?
    let connections: Quota?
    private let addressGuard: AddressGuard
    private let generation: Int

    init(
        _ admission: Admission, identity: Identity?, pool: RoutePool, guard: AddressGuard, generation: Int,
        services: Upstream.Services
    ) {
        self.admission = admission
        self.identity = identity
        self.pool = pool
        addressGuard = `guard`
        self.generation = generation
        partner = services.partner(for: admission)
        rate = Quota(of: .requestsPerSecond, under: admission, gates: services.gates)
        connections = Quota(of: .connections, under: admission, gates: services.gates)
    }

    /// A stream on a verified connection that is ready now, if there is one and the rule limits no rate.
    package func takeStream(for needs: RequestNeeds) -> (any OriginStream)? {
        rate == nil ? takePooled(for: needs) : nil
    }

    /// For a request that the rate has admitted. After a reload, a connection serves only if it is counted
    /// under the limit that is now in force.
    func takePooled(for needs: RequestNeeds) -> (any OriginStream)? {
        while !needs.needsHTTP1, let connection = pool.multiplexed(withRoomFor: needs) {
            if connection.link.isUsable, connection.link.permit?.quota == connections, adopt(connection.link)
            {
                return HTTP2OriginStream(on: connection, for: needs)
            }
            connection.retire()
        }
        while let connection = pool.takeIdle(for: needs) {
            if connection.link.permit?.quota == connections, adopt(connection.link) { return connection }
            connection.close()
        }
        return nil
    }

    /// Whether the connection may serve this plan. One from before a reload has its address checked anew.
    func adopt(_ link: OriginLink) -> Bool {
        if link.generation != generation, let address = link.address,
            addressGuard.objection(to: address, for: admission) != nil
        {
            return false
        }
        link.generation = generation
        link.plan = self
        return true
    }
}
