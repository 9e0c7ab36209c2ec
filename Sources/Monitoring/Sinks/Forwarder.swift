import Addresses
import Dispatch
import EventLoop
import Journal
import KeySource
import PKI
import Policy
import Support
import Telemetry
import Upstream

/// Sends the journal on to every configured sink, from a loop of its own. Its methods block.
package final class Forwarder: Sendable {
    private let journal: SharedJournal
    private let couriers: LoopBound<Couriers>

    package init(
        _ configuration: Configuration, journal location: JournalLocation, keys: any IdentitySource,
        ownListeners: [SocketAddress], outlets: LogPipeClients, deliveries: Deliveries
    ) throws(Problem) {
        let journal = SharedJournal(at: location)
        self.journal = journal
        couriers = try EventLoop.start(named: "sinks") { loop throws(SystemError) in
            // Without a journal, since a delivery that could be a violation could cause the next.
            func poster(showing identities: any IdentitySource) -> Poster {
                let services = Upstream.Services(
                    identities: identities, journal: nil, ownListeners: ownListeners)
                return Poster(
                    upstream: Upstream(on: loop, configuration: configuration, services: services),
                    secrets: keys)
            }
            return Couriers(
                journal: journal, poster: poster(showing: keys),
                anonymousPoster: poster(showing: NoIdentities(secrets: keys)),
                outlets: outlets, deliveries: deliveries)
        }
        apply(configuration)
    }

    /// A new sink gets every record that is stored after this returns.
    package func apply(_ configuration: Configuration) {
        let names = Set(SinkTarget.all(in: configuration.monitoring).map(\.name))
        do { try journal.use { store throws(Problem) in try store.keepBookmarks(named: names) } } catch {
            ServerLog.write(
                .journalFailed, level: .error, ["error": error.description, "hint": error.hint])
        }
        couriers.post { $0.apply(configuration) }
    }

    package func identitiesChanged() { couriers.post { $0.identitiesChanged() } }

    /// Leaves the sending to a successor. It reads the same journal, so both would send every record.
    package func handOver() { couriers.post { $0.stop() } }

    /// Gives the sinks that are working a moment to catch up. The rest waits for the next start.
    package func finish() {
        let done = DispatchSemaphore(value: 0)
        couriers.post { $0.catchUp { done.signal() } }
        _ = done.wait(timeout: .now() + .seconds(3))
    }
}

private final class Couriers {
    private let journal: SharedJournal
    private let poster: Poster
    private let anonymousPoster: Poster
    private let loop: EventLoop
    private let outlets: LogPipeClients
    private let deliveries: Deliveries
    private var couriers: [String: SinkWorker] = [:]
    private let reconfigured = AsyncCondition()

    init(
        journal: SharedJournal, poster: Poster, anonymousPoster: Poster, outlets: LogPipeClients,
        deliveries: Deliveries
    ) {
        (self.journal, self.poster, self.anonymousPoster) = (journal, poster, anonymousPoster)
        (self.outlets, self.deliveries, loop) = (outlets, deliveries, poster.upstream.loop)
        loop.spawn { [self] in
            while true {
                if couriers.isEmpty { await reconfigured.wait() }
                await lookForNews()
                await loop.sleep(.milliseconds(200))
            }
        }
    }

    func apply(_ configuration: Configuration) {
        for upstream in [poster.upstream, anonymousPoster.upstream] { upstream.apply(configuration) }
        var former = exchange(&couriers, with: [:])
        for target in SinkTarget.all(in: configuration.monitoring) {
            let kept = former.removeValue(forKey: target.name)
            // Reports keep their memory of what they have sent, and read the new rules for themselves.
            if !(kept?.sink is PinReports) { kept?.sink = sink(for: target) }
            kept?.settingsChanged()
            couriers[target.name] =
                kept
                ?? SinkWorker(
                    named: target.name, to: sink(for: target), from: journal, deliveries: deliveries, on: loop
                )
        }
        for courier in former.values { courier.stop() }
        reconfigured.notify()
    }

    func identitiesChanged() {
        poster.upstream.identitiesChanged()
        for courier in couriers.values { courier.tryNow() }
    }

    func stop() {
        for courier in couriers.values { courier.stop() }
        couriers = [:]
    }

    func catchUp(then done: @escaping @Sendable () -> Void) {
        loop.spawn { [self] in
            if !couriers.isEmpty { await lookForNews() }
            while !couriers.values.allSatisfy({ $0.isUpToDate || $0.isFailing }) {
                await loop.sleep(.milliseconds(10))
            }
            done()
        }
    }

    private func lookForNews() async {
        guard let end = try? await journal.offLoop({ store throws(Problem) in try store.end() }) else {
            return
        }
        for courier in couriers.values { courier.journalEnds(at: end) }
    }

    private func sink(for target: SinkTarget) -> any Sink {
        switch target {
        case .file(let path): FileSink(to: path, through: outlets.file)
        case .syslog(let address): SyslogSink(to: address, local: outlets.syslog)
        case .otlp(let receiver): OTLPSink(receiver: receiver, poster: poster)
        case .webhook(let receiver): WebhookSink(receiver: receiver, poster: poster)
        case .reports(let endpoint): PinReports(to: endpoint, poster: anonymousPoster)
        }
    }
}

/// A pin file may name any report URI, and has no authority to have an identity shown there.
private struct NoIdentities: IdentitySource {
    private static let refusal = Problem("a pin file's reports are never sent under an identity")

    /// For a parent proxy's password.
    let secrets: any SecretSource

    func secret(named name: String) throws(Problem) -> [UInt8] { try secrets.secret(named: name) }
    func identity(named name: String) throws(Problem) -> Identity { throw Self.refusal }
    func authority() throws(Problem) -> Identity { throw Self.refusal }
    func revision() -> Int { 0 }
}
