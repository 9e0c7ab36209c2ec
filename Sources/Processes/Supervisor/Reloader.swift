import Console
import Policy
import Support

/// Decides what a new reading of the files does to the rules in force, and remembers what it decided.
struct Reloader {
    enum Trigger: String {
        case signal
        case fileChange = "file-change"
    }

    enum Decision {
        /// The new configuration replaces the old. `unpinned` is empty unless the trigger was a signal.
        case accepted(Configuration, unpinned: [Unpinning])
        /// The new configuration is valid, but for now only its restrictions apply: the access that it
        /// takes away.
        case heldBack(Configuration, [ReloadObstacle])
        /// The files do not load, so nothing in them applies.
        case rejected(Problem)
    }

    static let reminderInterval = Duration.minutes(1)

    private(set) var history = ReloadHistory()
    /// The files of the latest reload that was held back, until one is accepted.
    private(set) var heldSources: SourceSnapshot?
    private var formerPins = FormerPins()
    /// When to log again that the files are not in force. Nil while they are in force.
    private var nextReminder: ContinuousClock.Instant?

    func decide(on outcome: LoadOutcome, replacing old: Configuration, by trigger: Trigger) -> Decision {
        let new: Configuration
        do { new = try outcome.get() } catch { return .rejected(error) }
        if new.isBlank, !old.isBlank {
            return .rejected(
                Problem(
                    "the file is empty", at: SourceLine(file: new.file),
                    hint: "write it again; to serve with no settings at all, restart"))
        }
        var obstacles = new.keysNeedingRestart(since: old).map { key in
            let problem = Problem(
                "`\(key)` cannot change while the gateway runs", at: SourceLine(file: new.file),
                hint: "restart the gateway, or put `\(key)` back")
            return ReloadObstacle(.needsRestart, problem)
        }
        do { try new.rules.prepare() } catch { obstacles.append(ReloadObstacle(.invalid, error)) }
        let unpinned = new.rules.hostsUnpinned(since: old.rules, remembering: formerPins)
        if trigger == .fileChange, let first = unpinned.first {
            let others = unpinned.count > 1 ? " and \(unpinned.count - 1) more" : ""
            let problem = Problem(
                "the change would unpin \(first)\(others), as a half-written file might", at: first.place,
                hint: "if that is meant, write `pins: none` for it, or send SIGHUP")
            obstacles.append(ReloadObstacle(.unpinning, problem))
        }
        return obstacles.isEmpty ? .accepted(new, unpinned: unpinned) : .heldBack(new, obstacles)
    }

    mutating func noteSuccess(from old: Configuration, to new: Configuration, by trigger: Trigger) {
        switch trigger {
        // By sending a signal, the operator confirms that the files are complete.
        case .signal: formerPins = FormerPins()
        case .fileChange: formerPins.update(from: old.rules, to: new.rules)
        }
        heldSources = nil
        nextReminder = nil
        history.noteSuccess()
    }

    /// `held` is the configuration whose restrictions now apply. If it is nil, earlier restrictions remain.
    mutating func noteFailure(
        _ obstacles: [ReloadObstacle], holding held: Configuration?, at now: ContinuousClock.Instant
    ) {
        if let held { heldSources = held.sources }
        history.noteFailure(obstacles, restrictionsApply: held != nil)
        nextReminder = now + Self.reminderInterval
    }

    /// Returns a value once in each `reminderInterval`, for as long as the files are not in force.
    mutating func dueReminder(at now: ContinuousClock.Instant) -> FilesNotInForce? {
        guard let due = nextReminder, now >= due else { return nil }
        nextReminder = now + Self.reminderInterval
        return history.notInForce
    }
}
