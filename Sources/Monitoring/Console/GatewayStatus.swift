import Cluster
import Journal
import Policy
import Support
import Telemetry
import Upstream

/// How the gateway is doing, for any thread to update and the admin listener to read.
package final class GatewayStatus: Sendable {
    package struct Facts: Sendable {
        package var configuration: Configuration
        package var reloads: ReloadHistory
        package var isDraining = false
        package var upkeep = UpkeepReport()
    }

    /// The workers check tokens with it, and the console shows how its keys are doing.
    package let tokens = TokenVerifier()
    let journal: JournalWriter
    let traffic: Traffic
    let deliveries: Deliveries
    let started = Timestamp.now
    private let facts: Guarded<Facts>

    package init(
        _ configuration: Configuration, reloads: ReloadHistory, journal: JournalWriter, traffic: Traffic,
        deliveries: Deliveries
    ) {
        self.journal = journal
        self.traffic = traffic
        self.deliveries = deliveries
        facts = Guarded(Facts(configuration: configuration, reloads: reloads))
    }

    package func update(_ change: (inout Facts) -> Void) { facts.withLock { change(&$0) } }

    var current: Facts { facts.withLock { $0 } }
}
