import EventLoop
import Journal
import Policy
import Support
import Telemetry
import Upstream

/// Keeps one `SinkWorker` for each configured sink, and tells the workers when the journal has grown.
/// It is used only on the sinks' event loop.
final class SinkWorkers {
    private static let pollInterval = Duration.milliseconds(200)

    private let journal: SharedJournal
    private let poster: Poster
    /// Posts without a client certificate.
    private let anonymousPoster: Poster
    private let loop: EventLoop
    private let logPipes: LogPipeClients
    private let deliveries: Deliveries
    private let spans: SpanExporter
    private var workers: [SinkName: SinkWorker] = [:]
    private let reconfigured = AsyncCondition()

    init(
        journal: SharedJournal, poster: Poster, anonymousPoster: Poster, logPipes: LogPipeClients,
        spans: RecordQueue, deliveries: Deliveries
    ) {
        self.spans = SpanExporter(from: spans, poster: poster, deliveries: deliveries)
        self.journal = journal
        self.poster = poster
        self.anonymousPoster = anonymousPoster
        self.logPipes = logPipes
        self.deliveries = deliveries
        loop = poster.upstream.loop
        loop.spawn { [self] in
            while true {
                if workers.isEmpty { await reconfigured.wait() }
                await pollJournal()
                await loop.sleep(Self.pollInterval)
            }
        }
    }

    /// Starts a worker for each new sink, updates those that remain, and stops the rest.
    func apply(_ configuration: Configuration) {
        poster.upstream.apply(configuration)
        anonymousPoster.upstream.apply(configuration)
        spans.apply(configuration.monitoring)
        var former = workers
        workers = [:]
        for target in SinkTarget.all(in: configuration.monitoring) {
            if let worker = former.removeValue(forKey: target.name) {
                // `PinReports` remembers what it has sent, and reads the new rules by itself.
                if !(worker.sink is PinReports) { worker.sink = makeSink(for: target) }
                worker.settingsChanged()
                workers[target.name] = worker
            } else {
                workers[target.name] = SinkWorker(
                    named: target.name, to: makeSink(for: target), from: journal, deliveries: deliveries,
                    on: loop)
            }
        }
        for worker in former.values { worker.stop() }
        reconfigured.notify()
    }

    func identitiesChanged() {
        poster.upstream.identitiesChanged()
        for worker in workers.values { worker.tryNow() }
    }

    func stop() {
        for worker in workers.values { worker.stop() }
        workers = [:]
    }

    /// Calls `done` once every worker, and the exporter of spans, is either up to date or failing.
    func catchUp(then done: @escaping @Sendable () -> Void) {
        loop.spawn { [self] in
            if !workers.isEmpty { await pollJournal() }
            while !spans.isIdle || !workers.values.allSatisfy({ $0.isUpToDate || $0.isFailing }) {
                await loop.sleep(.milliseconds(10))
            }
            done()
        }
    }

    private func pollJournal() async {
        guard let end = try? await journal.offLoop({ store throws(Problem) in try store.end() }) else {
            return
        }
        for worker in workers.values { worker.journalEnds(at: end) }
    }

    private func makeSink(for target: SinkTarget) -> any Sink {
        switch target {
        case .file(let path): FileSink(to: path, through: logPipes.file)
        case .syslog(let address): SyslogSink(to: address, local: logPipes.syslog)
        case .otlp(let receiver): OTLPSink(receiver: receiver, poster: poster)
        case .webhook(let receiver): WebhookSink(receiver: receiver, poster: poster)
        case .reports(let endpoint): PinReports(to: endpoint, poster: anonymousPoster)
        }
    }
}
