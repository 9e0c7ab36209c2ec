import Journal
import Policy
import Support
import Telemetry

/// Posts each record as JSON, with an added `text` field that Slack and similar services show.
final class WebhookSink: Sink {
    let batchLimit = 1
    private let receiver: MonitoringSettings.Receiver
    private let poster: Poster

    init(receiver: MonitoringSettings.Receiver, poster: Poster) {
        self.receiver = receiver
        self.poster = poster
    }

    func deliver(_ records: [ViolationRecord]) async throws(DeliveryFailure) -> Receipt {
        for record in records { try await poster.post(Self.body(record), to: receiver) }
        return Receipt(delivered: records.count)
    }

    /// The text is in a code span, with look-alikes in place of the characters that end a span or begin a
    /// link. So a certificate's subject can neither mention anyone nor format anything.
    static func body(_ record: ViolationRecord) -> JSON {
        let lookAlikes: [Unicode.Scalar: Unicode.Scalar] = ["<": "‹", ">": "›", "&": "＆", "`": "'"]
        let scalars = record.headline.printable.unicodeScalars.map { lookAlikes[$0] ?? $0 }
        let text = String(String.UnicodeScalarView(scalars))
        return record.json.adding(["gateway": machineName, "text": "pingate: `\(text)`"])
    }
}
