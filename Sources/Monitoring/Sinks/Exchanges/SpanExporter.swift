import EventLoop
import Policy
import Support
import Telemetry

/// Posts the records of traced exchanges to `monitoring.traces`, as spans. They wait only in memory, so a
/// collector that is down for long loses the newest. It is used only on the sinks' event loop.
final class SpanExporter {
    private static let batchLimit = 200
    /// The pause between rounds, which after each failure doubles up to the longest.
    private static let pauses = Duration.milliseconds(500)...Duration.seconds(30)

    private let queue: RecordQueue
    private let poster: Poster
    private let deliveries: Deliveries
    private let loop: EventLoop
    private let wakeUp = AsyncCondition()
    private var receiver: MonitoringSettings.Receiver?
    /// Taken from the queue, and not yet accepted.
    private var unsent: ArraySlice<ExchangeRecord> = []
    private var isFailing = false

    init(from queue: RecordQueue, poster: Poster, deliveries: Deliveries) {
        self.queue = queue
        self.poster = poster
        self.deliveries = deliveries
        loop = poster.upstream.loop
        loop.spawn { [self] in await run() }
    }

    /// Whether there is nothing more to do until new spans come, or until the collector recovers.
    var isIdle: Bool { receiver == nil || isFailing || (unsent.isEmpty && queue.count == 0) }

    func apply(_ settings: MonitoringSettings) {
        receiver = settings.traces
        if receiver != nil { deliveries.register(.traces) }
        wakeUp.notify()
    }

    private func run() async {
        var backoff = Self.pauses.lowerBound
        while true {
            guard let receiver else {
                unsent = []
                _ = queue.take()
                deliveries.forget(.traces)
                await wakeUp.wait()
                continue
            }
            var pause = Self.pauses.lowerBound
            do throws(DeliveryFailure) {
                try await sendAll(to: receiver)
                isFailing = false
                backoff = pause
            } catch {
                deliveries.noteAttempt(of: .traces, failure: error.problem)
                isFailing = true
                pause = if case .after(let asked) = error.retry { max(asked, backoff) } else { backoff }
                backoff = min(backoff * 2, Self.pauses.upperBound)
            }
            let backlog = unsent.count + queue.count
            deliveries.update(.traces) { $0.backlog = backlog }
            if self.receiver == receiver { await wakeUp.wait(atMost: pause, on: loop) }
        }
    }

    private func sendAll(to receiver: MonitoringSettings.Receiver) async throws(DeliveryFailure) {
        if unsent.isEmpty {
            let taken = queue.take()
            unsent = taken.records[...]
            deliveries.update(.traces) { $0.dropped += taken.dropped }
        }
        while !unsent.isEmpty, self.receiver == receiver {
            let batch = unsent.prefix(Self.batchLimit)
            do throws(DeliveryFailure) { try await post(batch.flatMap(\.spans), to: receiver) } catch {
                guard error.retry == .never else { throw error }
                deliveries.drop(batch.count, from: .traces, because: error.problem.description)
            }
            deliveries.noteAttempt(of: .traces, failure: nil)
            unsent = unsent.dropFirst(batch.count)
        }
    }

    private func post(_ spans: [JSON], to receiver: MonitoringSettings.Receiver) async throws(DeliveryFailure)
    {
        let scope: JSON = ["scope": OTLP.scope, "spans": spans]
        let resource: JSON = ["resource": OTLP.resource, "scopeSpans": [scope]]
        let answer = try await poster.post(["resourceSpans": [resource]], to: receiver)
        let partial = OTLPPartialSuccess(in: answer)
        let rejected = min(max(partial?.rejectedCount ?? 0, 0), spans.count)
        deliveries.update(.traces) { $0.delivered += spans.count - rejected }
        guard let partial, rejected > 0 else { return }
        let reason = "\(receiver.url.endpoint) rejected spans: \(partial.message.quoted)"
        deliveries.drop(rejected, from: .traces, because: reason)
    }
}
