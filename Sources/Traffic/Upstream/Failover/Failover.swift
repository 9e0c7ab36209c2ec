import Addresses
import EventLoop
import Policy
import Support

/// Takes one dial through a host's endpoints and addresses until one passes, and tells the `Partner` how
/// each fared. Nothing of a request has left until it returns.
final class Failover {
    typealias Place = FailoverState.Place

    private struct Attempt {
        let choice: FailoverState.Choice
        let start: Moment
    }

    let connector: OriginConnector
    /// The partner's revision when the dial began.
    let revision: Int
    private let partner: Partner
    /// False for a probe, which leaves no record and starts nothing in the background.
    private let isForTraffic: Bool
    private var attempt: Attempt?
    private var tried: Set<Place> = []
    private var resolved: [Int: [SocketAddress?]] = [:]
    /// The failures that have been neither recorded nor thrown.
    private var failures: [Refusal] = []
    /// Set by a failure that another endpoint would not cure.
    private var isHopeless = false

    private var loop: EventLoop { connector.loop }
    private var upstream: Upstream { connector.upstream }

    init(_ connector: OriginConnector, among partner: Partner) {
        self.connector = connector
        self.partner = partner
        isForTraffic = true
        revision = partner.revision
        partner.noteWanted(at: connector.loop.now)
    }

    /// Tries the addresses of one endpoint, whatever is known of them.
    init(_ connector: OriginConnector, probing endpoint: Int) {
        self.connector = connector
        partner = Partner(connector.admission, publishingTo: nil)
        isForTraffic = false
        revision = 0
        tried = Set(
            partner.targets.indices.filter { $0 != endpoint }.map { Place(endpoint: $0, address: nil) })
    }

    /// Where the current attempt has connected.
    var place: Place { Place(endpoint: attempt?.choice.endpoint ?? 0, address: connector.address) }

    /// Calls `dial` with one set of addresses after another, until it returns. Call `passed` or `failed` next.
    func run<Value>(_ dial: ([SocketAddress]?) async throws(Refusal) -> Value) async throws(Refusal) -> Value
    {
        while let choice = await nextChoice() {
            begin(choice)
            do {
                let addresses = choice.addresses.compactMap(\.self)
                return try await connector.whileWatched { () async throws(Refusal) in
                    try await dial(addresses.isEmpty ? nil : addresses)
                }
            } catch {
                failed(error)
            }
        }
        // The caller hears of a violation before a fault, and otherwise of the preferred endpoint.
        let headline = failures.firstIndex { $0.isViolation } ?? 0
        let refusal = failures.isEmpty ? restingRefusal : failures.remove(at: headline)
        recordFailures()
        throw refusal
    }

    func passed() {
        guard let attempt else { return }
        partner.passed(place, dialledAt: attempt.start, at: loop.now)
        recordFailures()
    }

    /// Records the failures that the caller will not hear of.
    func recordFailures() {
        let passedOver = exchange(&failures, with: [])
        guard isForTraffic else { return }
        for refusal in passedOver {
            upstream.record(refusal, under: connector.admission, askedBy: connector.requester)
        }
    }

    /// `mayBeCallersOwn` is for a failure that another caller might not have met.
    func failed(_ refusal: Refusal, mayBeCallersOwn: Bool = false) {
        guard let attempt else { return }
        // The place may be dialled again if nothing else serves, since it was not given its time.
        if connector.isAbandoned, !refusal.isViolation { return }
        let places = connector.hasReachedAddress ? [place] : attempt.choice.places
        let refusal = reworded(refusal, after: attempt)
        tried.formUnion(places)
        if refusal.isGatewaysOwn {
            isHopeless = true
            return failures.insert(refusal, at: 0)
        }
        failures.append(refusal)
        // One caller's identity or hello must not take the endpoint from the others.
        guard isForTraffic, !mayBeCallersOwn, refusal.isTimeout || !connector.hasShownIdentity else { return }
        for place in places {
            upstream.noteFailure(
                refusal, refusal.isTimeout ? .timedOut : .refused, at: place, of: partner,
                dialledAt: attempt.start, under: connector.admission)
        }
    }

    /// Some servers turn down a caller's hello without an alert. Before such a place loses its traffic to another,
    /// it gets a hello of the gateway's own.
    func hungUpOnHello(_ refusal: Refusal) {
        let state = partner.state
        let isInDoubt = isForTraffic && state.hasAlternatives && state.isUp(place)
        if isInDoubt {
            loop.spawn { [upstream, place, partner, admission = connector.admission] in
                await upstream.retry(place, of: partner, under: admission)
            }
        }
        failed(refusal, mayBeCallersOwn: isInDoubt)
    }

    // MARK: The next attempt

    private func nextChoice() async -> FailoverState.Choice? {
        while !isHopeless, !connector.deadline.hasPassed(at: loop.now),
            let choice = partner.state.choice(after: tried, resolved: resolved)
        {
            if resolved[choice.endpoint] != nil { return choice }
            await resolve(choice)
        }
        return nil
    }

    private func resolve(_ choice: FailoverState.Choice) async {
        let endpoint = choice.endpoint
        // A name's addresses cannot stand in for its look-up, so only another endpoint shortens that.
        let isLast = choice.isLast || partner.targets.count == 1
        begin(FailoverState.Choice(endpoint: endpoint, addresses: [nil], isUp: false, isLast: isLast))
        var refusal: Refusal?
        var addresses: [SocketAddress?] = [nil]
        do { addresses = try await connector.candidates() } catch { refusal = error }
        resolved[endpoint] = addresses
        partner.resolved(endpoint: endpoint, to: addresses)
        if let refusal { failed(refusal) }
    }

    private func begin(_ choice: FailoverState.Choice) {
        attempt = Attempt(choice: choice, start: loop.now)
        connector.beginAttempt(at: partner.targets[choice.endpoint], isLast: choice.isLast)
        guard choice.isUp, !choice.isLast else { return }
        // Once one dial has timed out, the others to that place need not each wait for the same news.
        connector.isFutile = { [partner] reached in
            let state = partner.state
            let places = reached.map { [Place(endpoint: choice.endpoint, address: $0)] } ?? choice.places
            return places.allSatisfy(state.isSilent)
        }
    }

    // MARK: What the caller is told

    /// An attempt that had only a share of the deadline must not claim to have waited for a whole timeout.
    private func reworded(_ refusal: Refusal, after attempt: Attempt) -> Refusal {
        let deadline = connector.deadline
        guard case .fault(.connectionTimeout, _) = refusal, deadline.ofAttempt <= loop.now else {
            return refusal
        }
        let share = Duration.milliseconds(deadline.ofAttempt.milliseconds(since: attempt.start))
        let reached = connector.address?.description ?? connector.target.description
        return .fault(
            .connectionTimeout,
            detail: "\(connector.admission.endpoint) at \(reached) was not ready within \(share.withUnit), "
                + "its share of the \(deadline.total.withUnit) that a connection may take; "
                + SettingAdvice.longer(["connect_timeout"], than: connector.limits.connectTimeout))
    }

    /// For a dial that found nothing worth trying. It keeps the name of the fault that began the rest.
    private var restingRefusal: Refusal {
        let summary = "\(connector.admission.endpoint) is down, and is being tried again in the background"
        let causes = partner.targets.indices.compactMap(partner.lastRefusal(of:))
        guard case .fault(let fault, let detail)? = causes.first(where: { !$0.isViolation }) else {
            return .fault(.connectionTimeout, detail: summary)
        }
        return .fault(fault, detail: "\(summary); at the last try, \(detail)")
    }
}

extension Refusal {
    var isViolation: Bool { if case .violation = self { true } else { false } }

    var isTimeout: Bool {
        switch self {
        case .fault(.connectionTimeout, _), .fault(.dnsTimeout, _): true
        default: false
        }
    }

    /// Whether the trouble is on the gateway's side, and says nothing about an endpoint.
    fileprivate var isGatewaysOwn: Bool {
        switch self {
        case .violation(let violation, _):
            violation.kind == .identityUnavailable || violation.kind == .credentialUnavailable
        case .fault(let fault, _): fault == .overloaded
        }
    }
}
