import Addresses
import EventLoop

/// Which of a host's endpoints and addresses are down, which to dial next, and when to try one again in the
/// background. It has no socket and no clock.
struct FailoverState {
    /// One address of one endpoint.
    struct Place: Hashable {
        /// The endpoint's position in `connect_to`. It is 0 for a rule without that.
        let endpoint: Int
        /// Nil if the name has not been resolved, could not be, or is left to a parent proxy.
        let address: SocketAddress?
    }

    /// What to dial next: those addresses of one endpoint that are equally promising.
    struct Choice: Equatable {
        let endpoint: Int
        let addresses: [SocketAddress?]
        /// False if they are down, and are tried only because nothing better is left.
        let isUp: Bool
        /// Whether nothing would be left to try if the first address to connect then failed.
        let isLast: Bool

        var places: [Place] { addresses.map { Place(endpoint: endpoint, address: $0) } }
    }

    enum Failure {
        /// A dial was refused, cut or distrusted, which costs a caller little time.
        case refused
        case timedOut
        /// A connection that had passed has stopped answering.
        case stalled
    }

    enum RetryStep: Equatable {
        case wait(milliseconds: Int64)
        case dial
        case stop
    }

    private struct Outage {
        let number: Int
        let since: Moment
        var lastFailure: Failure
        var lastFailedAt: Moment
        /// Dials that have failed in a row.
        var failures = 0

        /// A place that rests is dialled only in the background, so that callers do not pile up behind it.
        var isResting: Bool { lastFailure == .timedOut && failures >= FailoverState.failuresBeforeRest }
    }

    private struct Standing {
        var outage: Outage?
        var lastPassed: Moment?
        var lastStalled: Moment?
        /// Stalls that each came soon after the one before.
        var stalls = 0
    }

    static let failuresBeforeRest = 2
    /// The pause before a background dial doubles from the first of these to the second.
    static let retryPause: ClosedRange<Int64> = 1000...4000
    /// The same after a stall. It is longer because a server whose application hangs still shakes hands.
    static let stallPause: ClosedRange<Int64> = 4000...64_000
    /// The same where callers still dial the place themselves, and only its health is at stake.
    static let unhurriedPause: Int64 = 30_000
    /// How long after a stall the next one counts as a repeat.
    static let stallMemory: Int64 = 600_000

    /// Changes whenever a place goes up or down.
    private(set) var revision = 0
    /// What each endpoint last resolved to.
    private var addresses: [[SocketAddress?]]
    private var standings: [Place: Standing] = [:]

    init(endpointCount: Int) { addresses = Array(repeating: [nil], count: endpointCount) }

    var hasAlternatives: Bool { addresses.count > 1 || addresses.contains { $0.count > 1 } }

    func isUp(_ place: Place) -> Bool { standings[place]?.outage == nil }
    func isUp(endpoint: Int) -> Bool { places(of: endpoint).contains(where: isUp) }
    func isListed(_ place: Place) -> Bool { addresses[place.endpoint].contains(place.address) }

    /// Whether the place is down because it keeps those who use it waiting.
    func isSilent(_ place: Place) -> Bool { (standings[place]?.outage?.lastFailure ?? .refused) != .refused }

    /// Whether a connection to the place should take more requests. It should unless a better place is up.
    func isPreferred(_ place: Place) -> Bool {
        guard let best = addresses.indices.first(where: isUp(endpoint:)) else { return true }
        return place.endpoint <= best && isUp(place)
    }

    // MARK: Choosing

    /// `resolved` has the addresses that this dial has found for itself. Nil if all the rest are resting.
    func choice(after tried: Set<Place>, resolved: [Int: [SocketAddress?]]) -> Choice? {
        let left = addresses.indices.flatMap { places(of: $0, among: resolved[$0]) }
            .filter { !tried.contains($0) && standings[$0]?.outage?.isResting != true }
        guard let best = left.first(where: isUp) ?? left.first else { return nil }
        let equals = left.filter { $0.endpoint == best.endpoint && isUp($0) == isUp(best) }
        return Choice(
            endpoint: best.endpoint, addresses: equals.map(\.address), isUp: isUp(best),
            isLast: left.count == 1)
    }

    private func places(of endpoint: Int, among known: [SocketAddress?]? = nil) -> [Place] {
        (known ?? addresses[endpoint]).map { Place(endpoint: endpoint, address: $0) }
    }

    // MARK: Events

    /// Forgets the addresses that the endpoint's name no longer has.
    mutating func resolved(endpoint: Int, to new: [SocketAddress?]) {
        for place in places(of: endpoint) where !new.contains(place.address) { forget(place) }
        addresses[endpoint] = new
    }

    /// Returns whether that ends an outage. A dial from before the outage says nothing about it.
    mutating func passed(_ place: Place, dialledAt start: Moment, at now: Moment) -> Bool {
        guard isListed(place) else { return false }
        standings[place, default: Standing()].lastPassed = now
        guard let outage = standings[place]?.outage, outage.since <= start else { return false }
        standings[place]?.outage = nil
        revision += 1
        return true
    }

    /// Returns the number of the outage that this begins, if it does. Start its background dials then.
    mutating func failed(_ place: Place, _ failure: Failure, dialledAt start: Moment, at now: Moment) -> Int?
    {
        guard isListed(place) else { return nil }
        var standing = standings[place] ?? Standing()
        defer { standings[place] = standing }
        // An origin that has served another dial meanwhile is overloaded or unlucky, and not dead.
        let hasPassedSince = standing.lastPassed.map { start < $0 } ?? false
        if !hasAlternatives, failure == .stalled || hasPassedSince { return nil }
        let isNew = standing.outage == nil
        if failure == .stalled {
            guard isNew else { return nil }
            let isRepeat =
                standing.lastStalled.map { now.milliseconds(since: $0) < Self.stallMemory } ?? false
            standing.stalls = isRepeat ? standing.stalls + 1 : 1
            standing.lastStalled = now
        }
        if isNew { revision += 1 }
        var outage =
            standing.outage ?? Outage(number: revision, since: now, lastFailure: failure, lastFailedAt: now)
        outage.lastFailure = failure
        outage.lastFailedAt = now
        if failure != .stalled, !hasPassedSince { outage.failures += 1 }
        standing.outage = outage
        return isNew ? outage.number : nil
    }

    /// Gives the place a fresh start, so that the next caller dials it.
    mutating func forget(_ place: Place) {
        if standings.removeValue(forKey: place)?.outage != nil { revision += 1 }
    }

    // MARK: Background dials

    func retryStep(for place: Place, outage number: Int, at now: Moment) -> RetryStep {
        guard let standing = standings[place], let outage = standing.outage, outage.number == number else {
            return .stop
        }
        let pause =
            if outage.lastFailure == .stalled {
                Self.doubling(Self.stallPause, times: standing.stalls - 1)
            } else if hasAlternatives, addresses.indices.contains(where: isUp(endpoint:)) {
                Self.doubling(Self.retryPause, times: outage.failures - 1)
            } else if outage.isResting {
                Self.retryPause.lowerBound
            } else {
                hasAlternatives ? Self.retryPause.upperBound : Self.unhurriedPause
            }
        let left = pause - now.milliseconds(since: outage.lastFailedAt)
        return left > 0 ? .wait(milliseconds: left) : .dial
    }

    private static func doubling(_ pause: ClosedRange<Int64>, times: Int) -> Int64 {
        min(pause.lowerBound << min(max(times, 0), 16), pause.upperBound)
    }
}
