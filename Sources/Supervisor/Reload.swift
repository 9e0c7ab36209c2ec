import Policy
import Support

/// A new configuration that may take the place of the one being served.
struct Reload {
    enum Trigger: String {
        case signal
        case fileChange = "file-change"
    }

    let configuration: Configuration
    /// Only a signal can bring these about.
    let unpinned: [Unpinning]

    init(_ outcome: LoadOutcome, replacing old: Configuration, by trigger: Trigger) throws(Problem) {
        let new = try outcome.get()
        let place = SourceLine(file: new.file)
        guard !new.isBlank || old.isBlank else {
            throw Problem(
                "the file is empty", at: place,
                hint: "write it again; to serve with no settings at all, restart")
        }
        let fixed = [
            ("listen", new.listeners.elementsEqual(old.listeners) { $0.isSame(as: $1) }),
            ("admin", new.admin == old.admin),
            ("workers", new.workers == old.workers), ("state", new.state == old.state),
            ("database", new.keychain.database == old.keychain.database),
            ("keychain", new.keychain == old.keychain),
            ("monitoring.journal", new.monitoring.journal == old.monitoring.journal),
            ("monitoring.access_log", new.monitoring.accessLog == old.monitoring.accessLog),
        ]
        if let (key, _) = fixed.first(where: { !$0.1 }) {
            throw Problem(
                "`\(key)` cannot change while the gateway runs", at: place,
                hint: "restart the gateway, or put `\(key)` back")
        }
        try new.rules.prepare()
        (configuration, unpinned) = (new, new.rules.hostsUnpinned(since: old.rules))
        if trigger == .fileChange, let first = unpinned.first {
            let others = unpinned.count > 1 ? " and \(unpinned.count - 1) more" : ""
            throw Problem(
                "the change would unpin \(first)\(others), as a half-written file might", at: first.place,
                hint: "if that is meant, write `pins: none` for it, or send SIGHUP")
        }
    }
}

extension Problem {
    var logFields: [(name: String, value: JSON)] {
        [("error", description.json), ("place", place.json), ("hint", hint.json)]
    }
}
