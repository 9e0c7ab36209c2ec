import Addresses
import EventLoop
import Policy
import Support
import Synchronization
import Telemetry

/// What all loops know of one host's endpoints. `FailoverState` decides, and this shares it and publishes it.
final class Partner: Sendable {
    typealias Place = FailoverState.Place

    /// All that decides whether a dial passes, apart from the identity. New settings get a fresh start.
    struct Key: Hashable, Sendable {
        let endpoint: Endpoint
        let pattern: HostPattern?
        let settings: ConnectionSettings
        let handling: Destination.Handling
        let usesTLS: Bool
        let isFetch: Bool

        init(_ admission: Admission) {
            endpoint = admission.endpoint
            pattern = admission.rule.pattern
            settings = admission.rule.connection
            handling = admission.destination.handling
            usesTLS = admission.usesTLS
            isFetch = admission.destination.asker == .fetch
        }
    }

    private struct Shared {
        var state: FailoverState
        /// The latest failure of each endpoint.
        var refusals: [Int: Refusal] = [:]
        var lastWanted = Moment(milliseconds: 0)
        var lastAnswers: [Place: Placement.LastAnswer] = [:]
    }

    let key: Key
    /// What is dialled, in order of preference.
    let targets: [Endpoint]
    /// Whether the configuration names it, so that it is not just one of a wildcard's hosts.
    let isNamed: Bool
    /// Whether it is one host with several endpoints.
    let hasStandby: Bool
    private let hasConnectTo: Bool
    private let health: EndpointHealth?
    private let shared: Guarded<Shared>
    private let publishedRevision = Atomic(0)

    /// Without `health`, nothing is published or logged.
    init(_ admission: Admission, publishingTo health: EndpointHealth?) {
        key = Key(admission)
        hasConnectTo = !admission.rule.connectTo.isEmpty
        targets = admission.targets
        isNamed = hasConnectTo || admission.rule.pattern?.isSingleHost == true
        hasStandby = targets.count > 1 && admission.rule.pattern?.isSingleHost == true
        self.health = health
        shared = Guarded(Shared(state: FailoverState(endpointCount: admission.targets.count)))
    }

    /// The state's revision, without taking the lock.
    var revision: Int { publishedRevision.load(ordering: .relaxed) }
    var state: FailoverState { shared.withLock { $0.state } }
    /// When a caller last needed a new connection.
    var lastWanted: Moment { shared.withLock { $0.lastWanted } }

    func lastRefusal(of endpoint: Int) -> Refusal? { shared.withLock { $0.refusals[endpoint] } }
    func noteWanted(at now: Moment) { shared.withLock { $0.lastWanted = max($0.lastWanted, now) } }
    func forget(_ place: Place) { change { $0.state.forget(place) } }

    /// What all connections to one place have in common.
    func lastAnswer(at place: Place) -> Placement.LastAnswer {
        shared.withLock { shared in
            if let known = shared.lastAnswers[place] { return known }
            // A name may have new addresses all the time.
            let state = shared.state
            shared.lastAnswers = shared.lastAnswers.filter { state.isListed($0.key) }
            let made = Placement.LastAnswer()
            shared.lastAnswers[place] = made
            return made
        }
    }

    func resolved(endpoint: Int, to addresses: [SocketAddress?]) {
        change { $0.state.resolved(endpoint: endpoint, to: addresses) }
    }

    func passed(_ place: Place, dialledAt start: Moment, at now: Moment) {
        let hasRecovered = change { shared in
            let endsOutage = shared.state.passed(place, dialledAt: start, at: now)
            // It may also have gone down under earlier settings, of which this state knows nothing.
            let endsEarlierOutage = publish(place.endpoint, of: shared.state, after: nil)
            return endsOutage || endsEarlierOutage
        }
        if hasRecovered { log(.endpointUp, level: .info, place, after: nil) }
    }

    /// Returns the number of the outage that this begins, if it does.
    func failed(
        _ place: Place, _ failure: FailoverState.Failure, _ refusal: Refusal, dialledAt start: Moment,
        at now: Moment
    ) -> Int? {
        let outage = change { shared in
            defer { publish(place.endpoint, of: shared.state, after: refusal) }
            shared.refusals[place.endpoint] = refusal
            return shared.state.failed(place, failure, dialledAt: start, at: now)
        }
        if outage != nil { log(.endpointDown, level: .warning, place, after: refusal) }
        return outage
    }

    private func change<Value: Sendable>(_ body: (inout Shared) -> Value) -> Value {
        shared.withLock { shared in
            var changed = shared
            let value = body(&changed)
            shared = changed
            publishedRevision.store(changed.state.revision, ordering: .relaxed)
            return value
        }
    }

    /// Call under the lock, so that two loops publish in the order in which they changed the state.
    /// Returns whether an endpoint that was published as down is now up.
    @discardableResult
    private func publish(_ endpoint: Int, of state: FailoverState, after refusal: Refusal?) -> Bool {
        guard let health, let pattern = key.pattern else { return false }
        return health.note(
            key.endpoint, under: pattern, at: hasConnectTo ? targets[endpoint] : nil,
            isUp: state.isUp(endpoint: endpoint),
            fault: refusal.map { EndpointHealth.Fault(name: $0.name, detail: $0.detail, time: .now) })
    }

    private func log(_ event: LogEvent, level: ServerLog.Level, _ place: Place, after refusal: Refusal?) {
        guard health != nil, isNamed else { return }
        ServerLog.write(
            event, level: level,
            [
                "host": key.endpoint.host, "port": Int(key.endpoint.port),
                "endpoint": targets[place.endpoint],
                "address": place.address, "cause": refusal?.name,
            ])
    }
}

extension Upstream.Services {
    func partner(for admission: Admission) -> Partner {
        // Only the gateway's callers and token calls speak for a partner, and commands keep no log.
        let isPublished = journal != nil && admission.destination.asker != .fetch
        return partners.object(for: Partner.Key(admission)) {
            Partner(admission, publishingTo: isPublished ? traffic.endpoints : nil)
        }
    }
}

extension Admission {
    /// What is dialled, in order of preference.
    var targets: [Endpoint] { rule.connectTo.isEmpty ? [endpoint] : rule.connectTo }
}
