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
        /// It takes the place of the old one. Only a signal can bring `unpinned` about.
        case accepted(Configuration, unpinned: [Unpinning])
        /// It is valid, but for now only the access that it takes away applies.
        case heldBack(Configuration, [ReloadObstacle])
        /// Nothing in it can be relied on.
        case rejected(Problem)
    }

    private static let reminderInterval = Duration.minutes(1)

    private(set) var history = ReloadHistory()
    /// The files of the latest reload that was held back, until one is accepted.
    private(set) var heldSources: SourceSnapshot?
    private var formerPins = FormerPins()
    private var lastReminder = ContinuousClock.now

    func decide(on outcome: LoadOutcome, replacing old: Configuration, by trigger: Trigger) -> Decision {
        let new: Configuration
        do { new = try outcome.get() } catch { return .rejected(error) }
        guard !new.isBlank || old.isBlank else {
            return .rejected(
                Problem(
                    "the file is empty", at: SourceLine(file: new.file),
                    hint: "write it again; to serve with no settings at all, restart"))
        }
        var obstacles = Self.keysNeedingRestart(from: old, to: new).map { key in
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
        // The operator vouches that the files are whole.
        case .signal: formerPins = FormerPins()
        case .fileChange: formerPins.update(from: old.rules, to: new.rules)
        }
        heldSources = nil
        history.noteSuccess()
    }

    /// Without `held`, whatever an earlier reload took away stays away.
    mutating func noteFailure(_ obstacles: [ReloadObstacle], holding held: Configuration?) {
        if let held { heldSources = held.sources }
        history.noteFailure(obstacles, restrictionsApply: held != nil)
        lastReminder = .now
    }

    /// Returns a value once in each interval, for as long as the files are not in force.
    mutating func dueReminder() -> FilesNotInForce? {
        guard ContinuousClock.now - lastReminder >= Self.reminderInterval else { return nil }
        lastReminder = .now
        return history.notInForce
    }

    private static func keysNeedingRestart(from old: Configuration, to new: Configuration) -> [String] {
        var keychain = new.keychain
        keychain.database = old.keychain.database
        let keys: KeyValuePairs<String, Bool> = [
            "listen": new.listeners.elementsEqual(old.listeners) { $0.isSame(as: $1) },
            "admin": new.admin == old.admin,
            "workers": new.workers == old.workers,
            "state": new.state == old.state,
            "database": new.keychain.database == old.keychain.database,
            "keychain": keychain == old.keychain,
            "monitoring.journal": new.monitoring.journal == old.monitoring.journal,
            "monitoring.access_log": new.monitoring.accessLog == old.monitoring.accessLog,
        ]
        return keys.filter { _, isSame in !isSame }.map(\.key)
    }
}

extension Problem {
    var logFields: [(name: String, value: JSON)] {
        [("error", description.json), ("place", place.json), ("hint", hint.json)]
    }
}
