// Upstream hands out connections to origins that have passed their rules, and nothing else. `Admission` says
// whether a `Destination` is allowed, and `RoutePlan` keeps that with the identity and the `RoutePool`.
// `OriginConnector` makes an `OriginLink`, and an `OriginStream` carries one exchange on it. `Failover` chooses
// among a `Partner`'s endpoints, and a `Quota` holds requests and connections to the rule's limits.

import Addresses
import DNS
import EventLoop
import Journal
import KeySource
import PKI
import Policy
import Support
import TLS
import Telemetry
import Trust

/// One loop's plans, pools and resolver.
package final class Upstream {
    /// What every loop's `Upstream` has in common.
    package struct Services: Sendable {
        package let identities: any IdentitySource
        /// Nil where nothing is to be recorded, as for `probe`.
        package let journal: JournalWriter?
        package let ownListeners: [SocketAddress]
        package let traffic: Traffic
        package let standings = ChainStandings()
        package let loopGuard = LoopGuard()
        let fetches = FetchCache()
        let partners = SharedObjects<Partner.Key, Partner>()
        let gates = SharedObjects<Quota.Scope, Gate>()

        package init(
            identities: any IdentitySource, journal: JournalWriter?, ownListeners: [SocketAddress],
            traffic: Traffic = Traffic()
        ) {
            self.traffic = traffic
            self.identities = identities
            self.journal = journal
            self.ownListeners = ownListeners
        }

        /// After a reload, which may have opened the way to what could not be fetched.
        package func forgetFetches() { fetches.removeAll() }
    }

    package let loop: EventLoop
    package let services: Services
    package private(set) var configuration: Configuration
    private(set) var resolver: Resolver
    package let meter: TrafficMeter
    /// Changes with the rules and with the keychain.
    package private(set) var generation = 0
    let limitsInForce: LimitsInForce
    /// The open connections that count against a `max_connections`.
    var countedLinks: [ObjectIdentifier: OriginLink] = [:]
    /// The outages that this loop follows in the background.
    var outageCount = 0
    private var plans: [Destination: RoutePlan] = [:]
    private var pools: [Route: RoutePool] = [:]
    private var identities: [String: Identity] = [:]
    package private(set) var passwords: PasswordCache
    private var identityLookUps = SingleFlight<String, Result<Identity, Problem>>()
    private var contexts: [TLSOffer: TLSContext] = [:]

    package init(on loop: EventLoop, configuration: Configuration, services: Services) {
        self.loop = loop
        self.configuration = configuration
        self.services = services
        passwords = PasswordCache(services.identities)
        meter = TrafficMeter(of: services.traffic, on: loop)
        limitsInForce = LimitsInForce(configuration.limits)
        resolver = Self.resolver(for: configuration, on: loop)
    }

    var addressGuard: AddressGuard {
        AddressGuard(rules: configuration.rules, ownListeners: services.ownListeners)
    }

    // MARK: Plans

    package func knownPlan(for destination: Destination) -> RoutePlan? { plans[destination] }

    package func plan(for destination: Destination) async throws(Refusal) -> RoutePlan {
        while true {
            if let known = plans[destination] { return known }
            let admission = try Admission(destination, under: configuration)
            if let name = admission.identityName, identities[name] == nil {
                do { _ = try await identity(named: name) } catch {
                    throw admission.unavailableIdentity(error)
                }
                continue
            }
            if plans.count >= configuration.limits.cacheEntries { dropPlans() }
            let identity = admission.identityName.flatMap { identities[$0] }
            let route = Route(admission, identity: identity)
            let pool = pools[route] ?? RoutePool(route, on: loop)
            pools[route] = pool
            plans[destination] = RoutePlan(
                admission, identity: identity, pool: pool, guard: addressGuard, generation: generation,
                services: services)
        }
    }

    /// The version that this loop's connections show. Each loop hears of a new one at its own moment.
    package func identity(named name: String) async throws(Problem) -> Identity {
        let source = services.identities
        while true {
            if let known = identities[name] { return known }
            let asked = generation
            let identity = try await identityLookUps.run(name) {
                await WorkerPool.waiting.run {
                    Result { () throws(Problem) in try source.identity(named: name) }
                }
            }.get()
            if generation == asked { identities[name] = identity }
        }
    }

    func context(offering offer: TLSOffer) throws(OpenSSLError) -> TLSContext {
        if let known = contexts[offer] { return known }
        let context = try TLSContext.client(offering: offer)
        contexts[offer] = context
        return context
    }

    // MARK: Change

    /// The new rules govern the next request. Pooled connections whose route is unchanged stay in use.
    package func apply(_ new: Configuration) {
        if new.dns != configuration.dns || new.hostsFileContents != configuration.hostsFileContents
            || new.limits != configuration.limits
        {
            resolver = Self.resolver(for: new, on: loop)
        }
        configuration = new
        limitsInForce.limits = new.limits
        generation += 1
        reviewPools()
        dropPlans()
    }

    /// Closes the pooled connections that may no longer be used.
    package func reviewPools() { for pool in pools.values { pool.review(under: configuration.limits) } }

    /// Closes the connections that only a caller who has now left could use.
    package func release(_ owned: Destination) {
        guard let pool = plans.removeValue(forKey: owned)?.pool else { return }
        pools[pool.route] = nil
        pool.retireAll()
    }

    /// The keychain has changed, or cannot be reached. A ticket must not outlive the key behind it.
    package func identitiesChanged() {
        identities = [:]
        passwords = PasswordCache(services.identities)
        // A look-up that is under way may bring the old answer, so nobody else is to wait for it.
        identityLookUps = SingleFlight()
        for pool in pools.values where pool.route.identityName != nil { pool.resumption = nil }
        generation += 1
        dropPlans()
    }

    private func dropPlans() {
        for plan in exchange(&plans, with: [:]).values { plan.isCurrent = false }
        pools = pools.filter { $0.value.hasConnections }
    }

    private static func resolver(for configuration: Configuration, on loop: EventLoop) -> Resolver {
        Resolver(
            on: loop, servers: configuration.dns.servers,
            hosts: configuration.hostsFileContents.map(HostsFile.init),
            cacheLimit: configuration.limits.cacheEntries)
    }
}
