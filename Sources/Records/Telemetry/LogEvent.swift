/// What a line of the server's log reports. The raw values are the line's `event`, which alerts match on,
/// so they never change.
package enum LogEvent: String, Sendable {
    // The gateway's start, stop and upgrade
    case serving
    case draining
    case drainTimeout = "drain-timeout"
    case stopped
    case handedOver = "handed-over"
    case handoverFailed = "handover-failed"

    // The supervisor's children
    case processEnded = "process-ended"
    case processRestarted = "process-restarted"
    case processStuck = "process-stuck"
    case restartFailed = "restart-failed"
    case sandboxGap = "sandbox-gap"

    // The configuration
    case reloaded
    case reloadFailed = "reload-failed"
    case unpinned
    case configWarning = "config-warning"
    case configNotInForce = "config-not-in-force"
    case resolverChanged = "resolver-changed"

    // Traffic
    case violation
    case fault
    case endpointDown = "endpoint-down"
    case endpointUp = "endpoint-up"
    case acceptFailed = "accept-failed"
    case pinWarning = "pin-warning"
    case tokenRenewed = "token-renewed"
    case tokenFailed = "token-failed"
    case clusterKeys = "cluster-keys"
    case clusterKeysFailed = "cluster-keys-failed"

    // The key agent
    case keychainCreated = "keychain-created"
    case agentReady = "agent-ready"
    case agentAbsent = "agent-absent"
    case memoryNotLocked = "memory-not-locked"
    case keyUseLogFailed = "key-use-log-failed"
    case keyUseLogDropped = "key-use-log-dropped"

    // Identities and secrets that are kept fresh
    case fileTaken = "file-taken"
    case fileFailed = "file-failed"
    case identityRenewed = "identity-renewed"
    case renewalFailed = "renewal-failed"

    // The journal, the sinks and the log itself
    case journalFailed = "journal-failed"
    case journalRecovered = "journal-recovered"
    case journalLost = "journal-lost"
    case journalPruneFailed = "journal-prune-failed"
    case sinkFailed = "sink-failed"
    case sinkRecovered = "sink-recovered"
    case sinkDropped = "sink-dropped"
    case sinkWarning = "sink-warning"
    case logDropped = "log-dropped"

    // The fleet
    case fleetFilesChanged = "fleet-files-changed"
    case fleetCopyFailed = "fleet-copy-failed"
    case fleetCopyRecovered = "fleet-copy-recovered"
    case fleetJournalFailed = "fleet-journal-failed"
    case fleetJournalRecovered = "fleet-journal-recovered"
    case fleetKeychainFailed = "fleet-keychain-failed"
    case fleetKeychainRecovered = "fleet-keychain-recovered"
}
