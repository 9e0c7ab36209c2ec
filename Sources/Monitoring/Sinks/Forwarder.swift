// Sinks sends the journal's records on to files, syslog, OTLP collectors, webhooks and pin report URIs.
// `Forwarder` is the way in. It runs a `SinkWorker` for each `SinkTarget` in the configuration, and the
// worker reads the journal from a bookmark and hands the records to its `Sink`. `AccessLog` writes a line
// for each exchange, and `SpanExporter` posts its span. The confined proxy reaches files through a
// `LogPipeClient`.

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

/// Sends the journal on to every configured sink, from an event loop of its own. Its methods may block, so
/// call them from outside any event loop.
package final class Forwarder: Sendable {
    private let journal: SharedJournal
    private let workers: LoopBound<SinkWorkers>
    private let spans: RecordQueue

    /// `countUsage` is told of the sinks' own requests, which may show an identity.
    package init(
        _ configuration: Configuration, journal location: JournalLocation, keys: any IdentitySource,
        ownListeners: [SocketAddress], logPipes: LogPipeClients, deliveries: Deliveries,
        countUsage: @escaping @Sendable ([Usage]) -> Void
    ) throws(Problem) {
        let spans = RecordQueue()
        self.spans = spans
        let journal = SharedJournal(at: location)
        self.journal = journal
        workers = try EventLoop.start(named: "sinks") { loop throws(SystemError) in
            // Deliveries are not journalled: a refused one would make a record, whose delivery would make
            // another. For the same reason they have no span and no line in the access log.
            var outlets = Traffic.Outlets()
            outlets.usage = countUsage
            let traffic = Traffic(outlets)
            func poster(showing identities: any IdentitySource) -> Poster {
                let services = Upstream.Services(
                    identities: identities, journal: nil, ownListeners: ownListeners, traffic: traffic)
                return Poster(
                    upstream: Upstream(on: loop, configuration: configuration, services: services),
                    secrets: keys)
            }
            return SinkWorkers(
                journal: journal, poster: poster(showing: keys),
                anonymousPoster: poster(showing: NoIdentities(secrets: keys)),
                logPipes: logPipes, spans: spans, deliveries: deliveries)
        }
        apply(configuration)
    }

    /// A new sink gets every record that is stored after this returns.
    package func apply(_ configuration: Configuration) {
        let names = Set(SinkTarget.all(in: configuration.monitoring).map(\.name.description))
        do { try journal.use { store throws(Problem) in try store.keepBookmarks(named: names) } } catch {
            ServerLog.write(.journalFailed, level: .error, ["error": error.description, "hint": error.hint])
        }
        spans.limit(toBytes: configuration.limits.queueBytes)
        workers.post { $0.apply(configuration) }
    }

    /// Queues the span of an exchange. This does not block, so a loop may call it.
    package func export(_ record: ExchangeRecord) { spans.add(record) }

    package func identitiesChanged() { workers.post { $0.identitiesChanged() } }

    /// Stops sending, because a successor has taken over. The two read the same journal, and would
    /// otherwise both send every record.
    package func handOver() { workers.post { $0.stop() } }

    /// Gives the sinks that are working three seconds to catch up. What is left is sent after the next start.
    package func finish() {
        let done = DispatchSemaphore(value: 0)
        workers.post { $0.catchUp { done.signal() } }
        _ = done.wait(timeout: .now() + .seconds(3))
    }
}

/// Gives no identity. A pin file may name any report URI, and must not get a client certificate shown there.
private struct NoIdentities: IdentitySource {
    private static let refusal = Problem("a pin file's reports are never sent under an identity")

    /// Secrets are still given, since a parent proxy may need its password.
    let secrets: any SecretSource

    func secret(named name: String) throws(Problem) -> [UInt8] { try secrets.secret(named: name) }
    func identity(named name: String) throws(Problem) -> Identity { throw Self.refusal }
    func authority() throws(Problem) -> Identity { throw Self.refusal }
    func revision() -> Int { 0 }
}
