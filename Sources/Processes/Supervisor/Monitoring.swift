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

/// The proxy process's ways of telling what happens: the journal, the sinks, the access log and the counts.
final class Monitoring: Sendable {
    let journal: JournalWriter
    let traffic: Traffic
    let status: GatewayStatus
    /// In a fleet, the copy of the fleet's journal.
    private let shown: JournalLocation
    private let keys: any IdentitySource
    private let forwarder: Forwarder
    private let accessLog: AccessLog?

    init(
        _ configuration: Configuration, reloads: ReloadHistory, journalKey: JournalKey,
        logPipes: LogPipeClients,
        keys: any IdentitySource, ownListeners: [SocketAddress]
    ) throws(Problem) {
        let (settings, deliveries) = (configuration.monitoring, Deliveries())
        let location = JournalLocation(state: configuration.state)
        let copy = JournalLocation(state: FleetJournal.copy(in: configuration.state))
        (self.keys, shown) = (keys, configuration.keychain.database == nil ? location : copy)
        let retention = Retention(age: settings.journal.maximumAge, bytes: settings.journal.maximumBytes)
        journal = try JournalWriter(at: location, key: journalKey, retention: retention)
        accessLog = try settings.accessLog.map { path throws(Problem) in
            try AccessLog(to: path, logPipes: logPipes, deliveries: deliveries)
        }
        traffic = Traffic(accessLog: accessLog?.add)
        status = GatewayStatus(
            configuration, reloads: reloads, journal: journal, traffic: traffic, deliveries: deliveries)
        forwarder = try Forwarder(
            configuration, journal: location, keys: keys, ownListeners: ownListeners, logPipes: logPipes,
            deliveries: deliveries)
        limitQueues(toBytes: configuration.limits.queueBytes)
    }

    func serveConsole(on listener: Socket, from loop: EventLoop) throws(SystemError) -> Acceptor {
        try AdminListener.start(listener, on: loop, status: status, keys: keys, journal: shown)
    }

    /// Call it before the workers have the new rules, so that a new sink misses nothing that they refuse.
    func apply(_ configuration: Configuration) {
        limitQueues(toBytes: configuration.limits.queueBytes)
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
