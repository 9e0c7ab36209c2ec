import Console
import KeyAgent
import Keychain
import Policy
import Support
import Telemetry

/// Offers each declared file to the keychain: at the start, whenever it has changed and then stopped changing,
/// when its item has been removed, and every few seconds while that fails.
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
    private var connector = AgentConnector()
    private var knownRevision: Int?

    var hasTriedAll: Bool { followed.values.allSatisfy(\.hasBeenTried) }

    var report: [UpkeepReport.Files] {
        followed.filter(\.value.hasBeenTried).map { files, state in
            UpkeepReport.Files(kind: files.kind, name: files.name, problem: state.problem)
        }.sorted { ($0.name, $0.kind.rawValue) < ($1.name, $1.kind.rawValue) }
    }

    mutating func follow(_ served: Upkeep.Served, at now: ContinuousClock.Instant) {
        let earlier = followed
        followed = [:]
        let declared = DeclaredFiles.all(in: served.configuration)
        let removed = removedItems(among: declared, served)
        for files in declared {
            var state = earlier[files] ?? Followed(watch: FileWatch(files.paths), nextAttempt: now)
            if state.watch.hasSettledChange(at: now) { state.nextAttempt = now }
            if removed.contains(files), state.nextAttempt == nil { state.nextAttempt = now }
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

    /// It looks only when the keychain has changed.
    private mutating func removedItems(among declared: [DeclaredFiles], _ served: Upkeep.Served)
        -> Set<DeclaredFiles>
    {
        guard !declared.isEmpty, let agent = try? connector.agent(at: served.site),
            let revision = try? agent.revision(), revision != knownRevision
        else { return [] }
        knownRevision = revision
        return Set(declared.filter { $0.isMissing(from: agent) })
    }

    /// Returns what went wrong, if anything did.
    private mutating func offer(_ files: DeclaredFiles, _ served: Upkeep.Served) -> Problem? {
        do throws(KeychainError) {
            try files.offer(to: try connector.agent(at: served.site))
            return nil
        } catch {
            return error.problem
        }
    }
}
