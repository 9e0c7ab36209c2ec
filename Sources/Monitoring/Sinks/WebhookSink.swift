import Journal
import Policy
import Support

/// A request for each record. `text` is what Slack and its likes show.
final class WebhookSink: Sink {
    let batchLimit = 1
    private let receiver: MonitoringSettings.Receiver
    private let poster: Poster

    init(receiver: MonitoringSettings.Receiver, poster: Poster) {
        (self.receiver, self.poster) = (receiver, poster)
    }

    func deliver(_ records: [ViolationRecord]) async throws(DeliveryFailure) -> Receipt {
        for record in records { try await poster.post(Self.body(record), to: receiver) }
        return Receipt(delivered: records.count)
    }

    /// In a code span, and without the characters that end one or begin a link, so that a certificate's
    /// subject can neither mention anyone nor format anything.
    static func body(_ record: ViolationRecord) -> JSON {
        let stand: [Unicode.Scalar: Unicode.Scalar] = ["<": "‹", ">": "›", "&": "＆", "`": "'"]
        let text = String.UnicodeScalarView(record.headline.printable.unicodeScalars.map { stand[$0] ?? $0 })
        return record.json.adding(["gateway": machineName, "text": "pingate: `\(String(text))`"])
    }
}
