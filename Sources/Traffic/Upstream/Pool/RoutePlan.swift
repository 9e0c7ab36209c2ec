import Addresses
import PKI
import Policy
import TLS
import Trust

/// Everything that two requests must have in common to share a connection or a TLS session.
struct Route: Hashable {
    let endpoint: Endpoint
    let connectTo: Endpoint?
    let via: ParentProxy?
    let handling: Destination.Handling
    let offersHTTP2: Bool
    /// The TLS versions and suites to offer the origin. Nil when the request goes out in cleartext.
    let offer: TLSOffer?
    /// What the origin's chain must meet. Nil when the request goes out in cleartext.
    let requirements: TrustRequirements?
    let identityName: String?
    let identityChain: [Certificate]
    let owner: Destination.Owner?

    init(_ admission: Admission, identity: Identity?) {
        endpoint = admission.endpoint
        connectTo = admission.rule.connectTo
        via = admission.rule.via
        handling = admission.destination.handling
        // HTTP/2 forbids renegotiation.
        offersHTTP2 =
            admission.usesTLS && admission.rule.offersHTTP2 && !admission.rule.transport.allowsRenegotiation
        offer = admission.usesTLS ? admission.offer : nil
        requirements = admission.usesTLS ? admission.requirements : nil
        identityName = admission.identityName
        owner = admission.destination.owner
        identityChain = identity.map { [$0.certificate] + $0.issuers } ?? []
    }
}

/// All that has been decided about a destination, kept so that a request looks nothing up.
package final class RoutePlan {
    package let admission: Admission
    /// False once the rules or the identities have changed. Ask for a new plan then.
    package internal(set) var isCurrent = true

    let identity: Identity?
    let pool: RoutePool
    private let addressGuard: AddressGuard
    private let generation: Int

    init(_ admission: Admission, identity: Identity?, pool: RoutePool, guard: AddressGuard, generation: Int) {
        self.admission = admission
        self.identity = identity
        self.pool = pool
        addressGuard = `guard`
        self.generation = generation
    }

    /// A stream on a verified connection that is ready now, if there is one.
    package func takeStream(for needs: RequestNeeds) -> (any OriginStream)? {
        while !needs.needsHTTP1, let connection = pool.multiplexed(withRoomFor: needs) {
            if connection.link.isUsable, adopt(connection.link) {
                return HTTP2OriginStream(on: connection, for: needs)
            }
            connection.retire()
        }
        while let connection = pool.takeIdle(for: needs) {
            if adopt(connection.link) { return connection }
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
