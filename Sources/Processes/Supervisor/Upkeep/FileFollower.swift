import Console
import KeyAgent
import Keychain
import Policy
import Support
import Telemetry

/// Offers each declared file to the keychain: at the start, whenever it has changed and then stopped changing,
/// and every few seconds while that fails.
struct FileFollower {
    private struct Followed {
        var watch: FileWatch
        /// Nil while the keychain has what the files hold.
        var nextAttempt: ContinuousClock.Instant?
        var hasBeenTried = false
        var problem: Problem?
    }

    private static let retryPause = Duration.seconds(3)

    private var followed: [DeclaredFiles: Followed] = [:]
    private var line = AgentLine()

    var hasTriedAll: Bool { followed.values.allSatisfy(\.hasBeenTried) }

    var report: [UpkeepReport.Files] {
        followed.filter(\.value.hasBeenTried).map { files, state in
            UpkeepReport.Files(kind: files.kind, name: files.name, problem: state.problem)
        }.sorted { ($0.name, $0.kind.rawValue) < ($1.name, $1.kind.rawValue) }
    }

    mutating func follow(_ served: Upkeep.Served, at now: ContinuousClock.Instant) {
        let earlier = followed
        followed = [:]
        for files in DeclaredFiles.all(in: served.configuration) {
            var state = earlier[files] ?? Followed(watch: FileWatch(files.paths), nextAttempt: now)
            if state.watch.hasSettledChange(at: now) { state.nextAttempt = now }
            if let due = state.nextAttempt, due <= now,
                !files.paths.contains(where: { FileWatch.mayStillBeWritten($0, at: .now) })
            {
                let problem = offer(files, served)
                if let problem, problem != state.problem {
                    ServerLog.write(
                        .fileFailed, level: .error, files.logFields.adding(.object(problem.logFields)))
                }
                state.problem = problem
                state.nextAttempt = problem == nil ? nil : now + Self.retryPause
                state.hasBeenTried = true
            }
            followed[files] = state
        }
    }

    /// Returns what went wrong, if anything did.
    private mutating func offer(_ files: DeclaredFiles, _ served: Upkeep.Served) -> Problem? {
        do throws(KeychainError) {
            try files.offer(to: try line.agent(at: served.site))
            return nil
        } catch {
            return error.problem
        }
    }
}
