import Policy
import Support

/// A cluster's keys, and the issuer that its tokens name.
struct IssuerKeys: Equatable, Sendable {
    let issuer: String
    let keys: ClusterKeys
}

/// Decides which keys are in use and when to fetch them again. It has no socket, and is told the time.
struct KeyState {
    typealias Instant = ContinuousClock.Instant

    /// The least time between two fetches that tokens cause, so that forged ones cannot flood the API server.
    static let demandInterval = Duration.seconds(5)
    private static let retryPauses = Duration.seconds(1)...Duration.seconds(30)

    let settings: KubernetesSettings
    /// Why the last fetch failed. Nil after one that did not.
    private(set) var problem: Problem?
    private(set) var fetched: (keys: IssuerKeys, time: Instant)?
    private(set) var nextFetch: Instant
    private var retryPause = retryPauses.lowerBound
    private var lastDemand: Instant?

    /// The keys of `earlier` are kept if they came from the same place.
    init(_ settings: KubernetesSettings, after earlier: KeyState? = nil, at now: Instant) {
        self.settings = settings
        nextFetch = now
        guard let earlier, earlier.settings.hasSameKeySource(as: settings) else { return }
        fetched = earlier.fetched
        problem = earlier.problem
    }

    /// Nil before the first fetch, and once the keys are too old to believe.
    func keys(at now: Instant) -> IssuerKeys? {
        fetched.flatMap { now < $0.time + settings.maximumKeyAge ? $0.keys : nil }
    }

    mutating func note(_ outcome: Result<IssuerKeys, Problem>, at now: Instant) {
        switch outcome {
        case .success(let keys):
            fetched = (keys, now)
            problem = nil
            retryPause = Self.retryPauses.lowerBound
            nextFetch = now + settings.refreshInterval
        case .failure(let failure):
            problem = failure
            nextFetch = now + min(retryPause, settings.refreshInterval)
            retryPause = min(retryPause * 2, Self.retryPauses.upperBound)
        }
    }

    /// A token needs a key that is not here, perhaps a new one. Returns whether to fetch at once.
    mutating func takeDemand(at now: Instant) -> Bool {
        if let lastDemand, now < lastDemand + Self.demandInterval { return false }
        lastDemand = now
        return true
    }
}
