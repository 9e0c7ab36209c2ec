import Console
import Glibc
import Installation
import Policy
import Support

/// Keeps fresh what `identities`, `secrets` and `ca` declare. It is the supervisor's job, since neither the proxy nor
/// the agent may read those files or run a program. The work is on threads of its own, which reach the key
/// agent as a command would: a `FileFollower`, and a `RenewalScheduler` with a thread for each attempt.
final class Upkeep: Sendable {
    /// The configuration in force.
    struct Served: Sendable {
        let configuration: Configuration
        let sources: ServedSources

        var site: KeychainSite { KeychainSite(configuration) }
    }

    enum Phase {
        case serving
        /// Nothing new is begun, but the renewals that are under way may finish.
        case draining
        case stopped
    }

    private struct State {
        var served: Served?
        var phase = Phase.serving
        var hasThreads = false
        /// Whether each file has been tried since the start.
        var hasTriedFiles = false
        var report = UpkeepReport()
        var attemptsUnderWay = 0
    }

    /// How long the start of the gateway waits for the files.
    private static let startLimit = Duration.seconds(10)
    private static let tickMicroseconds: UInt32 = 200_000

    private let state = Guarded(State())

    var report: UpkeepReport { state.withLock { $0.report } }
    var phase: Phase { state.withLock { $0.phase } }

    /// Starts no thread until the configuration declares something.
    func apply(_ configuration: Configuration, from sources: ServedSources) throws(Problem) {
        let isWanted = !configuration.identities.isEmpty || !configuration.declaredFiles.isEmpty
        let needsThreads = state.withLock { state in
            state.served = Served(configuration: configuration, sources: sources)
            guard isWanted, !state.hasThreads else { return false }
            state.hasThreads = true
            return true
        }
        guard needsThreads else { return }
        try startBackgroundThread(named: "files") { self.followFiles() }
        try startBackgroundThread(named: "renewals") { self.scheduleRenewals() }
    }

    /// Waits until each file has been tried, so that the first caller finds its identity and its secret.
    func awaitFiles() {
        wait(upTo: Self.startLimit) { !$0.hasThreads || $0.hasTriedFiles || SignalQueue.isStopPending }
    }

    func drain() { state.withLock { $0.phase = .draining } }

    /// Ends the programs of the renewals that are still under way.
    func stop() {
        state.withLock { $0.phase = .stopped }
        wait(upTo: .seconds(1)) { $0.attemptsUnderWay == 0 }
    }

    /// Runs one attempt at a renewal on a thread of its own.
    func startAttempt(_ attempt: @escaping @Sendable () -> Void) throws(Problem) {
        try startBackgroundThread(named: "renewal") {
            self.state.withLock { $0.attemptsUnderWay += 1 }
            attempt()
            self.state.withLock { $0.attemptsUnderWay -= 1 }
        }
    }

    private func followFiles() {
        var follower = FileFollower()
        repeatWhileServing { served in
            follower.follow(served, at: .now)
            let files = follower.report
            let hasTriedAll = follower.hasTriedAll
            state.withLock { state in
                state.report.files = files
                if hasTriedAll { state.hasTriedFiles = true }
            }
        }
    }

    private func scheduleRenewals() {
        // Vault's token may come from a file.
        wait(upTo: Self.startLimit) { $0.hasTriedFiles }
        var scheduler = RenewalScheduler(for: self)
        repeatWhileServing { served in
            scheduler.check(served)
            let identities = scheduler.report
            state.withLock { $0.report.identities = identities }
        }
    }

    private func repeatWhileServing(_ step: (Served) -> Void) {
        while let served = state.withLock({ $0.phase == .serving ? $0.served : nil }) {
            step(served)
            usleep(Self.tickMicroseconds)
        }
    }

    private func wait(upTo limit: Duration, until holds: (State) -> Bool) {
        let deadline = ContinuousClock.now + limit
        while !holds(state.withLock { $0 }), ContinuousClock.now < deadline { usleep(10_000) }
    }
}
