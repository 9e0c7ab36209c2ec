import Addresses
import Console
import EventLoop
import Journal
import KeySource
import PKI
import Policy
import Sinks
import Support
import Telemetry
import Upstream

/// Everything in the proxy process that reports what happens: the journal, the sinks, the access log and
/// the counts.
final class Monitoring: Sendable {
    let journal: JournalWriter
    let traffic: Traffic
    let status: GatewayStatus
    /// The journal that the console shows. In a fleet, that is the local copy of the fleet's journal.
    private let consoleJournal: JournalLocation
    private let keys: any IdentitySource
    private let forwarder: Forwarder
    private let accessLog: AccessLog?

    init(
        _ configuration: Configuration, reloads: ReloadHistory, journalKey: JournalKey,
        logPipes: LogPipeClients,
        keys: any IdentitySource, ownListeners: [SocketAddress]
    ) throws(Problem) {
        let settings = configuration.monitoring
        let deliveries = Deliveries()
        let location = JournalLocation(state: configuration.state)
        let copy = JournalLocation(state: FleetJournal.copy(in: configuration.state))
        consoleJournal = configuration.keychain.database == nil ? location : copy
        self.keys = keys
        let retention = Retention(age: settings.journal.maximumAge, bytes: settings.journal.maximumBytes)
        journal = try JournalWriter(at: location, key: journalKey, retention: retention)
        accessLog = try settings.accessLog.map { path throws(Problem) in
            try AccessLog(to: path, logPipes: logPipes, deliveries: deliveries)
        }
        forwarder = try Forwarder(
            configuration, journal: location, keys: keys, ownListeners: ownListeners, logPipes: logPipes,
            deliveries: deliveries, countUsage: journal.count)
        var outlets = Traffic.Outlets()
        outlets.accessLog = accessLog?.add
        outlets.spans = forwarder.export
        outlets.usage = journal.count
        traffic = Traffic(outlets)
        status = GatewayStatus(
            configuration, reloads: reloads, journal: journal, traffic: traffic, deliveries: deliveries)
        journal.setKeepingUsage(settings.keepsUsage)
        limitQueues(toBytes: configuration.limits.queueBytes)
    }

    func serveConsole(on listener: Socket, from loop: EventLoop) throws(SystemError) -> Acceptor {
        try AdminListener.start(listener, on: loop, status: status, keys: keys, journal: consoleJournal)
    }

    /// Call it before the workers have the new rules, so that a new sink misses nothing that they refuse.
    func apply(_ configuration: Configuration) {
        limitQueues(toBytes: configuration.limits.queueBytes)
        journal.setKeepingUsage(configuration.monitoring.keepsUsage)
        forwarder.apply(configuration)
        status.update { $0.configuration = configuration }
    }

    func identitiesChanged() { forwarder.identitiesChanged() }

    func handOver() { forwarder.handOver() }

    func close() {
        journal.close()
        forwarder.finish()
        accessLog?.finish()
    }

    private func limitQueues(toBytes limit: Int) {
        journal.limitQueue(toBytes: limit)
        accessLog?.limitQueue(toBytes: limit)
        ServerLog.standardError.limitQueue(toBytes: limit)
    }
}
