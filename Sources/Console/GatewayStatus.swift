import Journal
import Policy
import Support
import Upstream

package struct ReloadHistory: Codable, Sendable {
    package private(set) var successes = 0
    package private(set) var failures = 0
    /// While this is set, the files on disk are not the rules being served.
    package private(set) var hasLastFailed = false

    package init() {}

    /// Counts the configurations served, from 1.
    package var generation: Int { successes + 1 }

    package mutating func note(succeeded: Bool) {
        if succeeded { successes += 1 } else { failures += 1 }
        hasLastFailed = !succeeded
    }
}

/// How the gateway is doing, for any thread to update and the admin listener to read.
package final class GatewayStatus: Sendable {
    package struct Facts: Sendable {
        package var configuration: Configuration
        package var reloads: ReloadHistory
        package var isDraining = false
    }

    let journal: JournalWriter
    let traffic: Traffic
    let deliveries: Deliveries
    let started = Timestamp.now
    private let facts: Guarded<Facts>

    package init(
        _ configuration: Configuration, reloads: ReloadHistory, journal: JournalWriter, traffic: Traffic,
        deliveries: Deliveries
    ) {
        (self.journal, self.traffic, self.deliveries) = (journal, traffic, deliveries)
        facts = Guarded(Facts(configuration: configuration, reloads: reloads))
    }

    package func update(_ change: (inout Facts) -> Void) { facts.withLock { change(&$0) } }

    var current: Facts { facts.withLock { $0 } }
}
