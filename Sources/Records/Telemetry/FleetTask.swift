import Support

/// Work that a replica repeats against the fleet's database. The raw value names the task's thread.
package enum FleetTask: String, Sendable {
    /// Copying this replica's journal into its copy of the fleet's journal.
    case copy = "fleet-copy"
    /// Exchanging records with the shared journal.
    case journal = "fleet-journal"
    /// Following the shared keychain.
    case keychain = "fleet-keychain"

    fileprivate var events: (failed: LogEvent, recovered: LogEvent) {
        switch self {
        case .copy: (.fleetCopyFailed, .fleetCopyRecovered)
        case .journal: (.fleetJournalFailed, .fleetJournalRecovered)
        case .keychain: (.fleetKeychainFailed, .fleetKeychainRecovered)
        }
    }
}

extension ServerLog {
    /// Logs that `task` has failed, or that it works again if `failure` is nil.
    package static func write(changeIn task: FleetTask, to failure: Problem?) {
        guard let failure else { return write(task.events.recovered) }
        write(task.events.failed, level: .error, ["error": failure.description, "hint": failure.hint])
    }
}
