import Addresses
import Policy
import Support
import Telemetry

/// The lines of the access log that wait to be written. When it is full, new ones are dropped and counted.
struct AccessLines: ~Copyable {
    /// Whole lines, to be written in one go.
    struct Page {
        let text: [UInt8]
        let lineCount: Int
    }

    private static let pageBytes = 64 << 10

    var capacity = Limits().queueBytes

    /// Holds the page that is being filled.
    private var writer = JSONWriter()
    private var lineCount = 0
    private var pages: [Page] = []
    private var bytesInPages = 0
    private var dropped = 0
    /// Under load, line after line has the same time, which is slow to spell out.
    private var lastTime: (value: Timestamp, text: String)?

    mutating func add(_ record: borrowing ExchangeRecord) {
        guard bytesInPages + writer.output.count < capacity else {
            dropped += 1
            return
        }
        write(record)
        lineCount += 1
        if writer.output.count >= Self.pageBytes { endPage() }
    }

    /// Empties it. `dropped` is how many lines found it full since it was last emptied.
    mutating func take() -> (pages: [Page], dropped: Int) {
        if lineCount > 0 { endPage() }
        bytesInPages = 0
        return (exchange(&pages, with: []), exchange(&dropped, with: 0))
    }

    private mutating func endPage() {
        pages.append(Page(text: Array(writer.output.bytes), lineCount: lineCount))
        bytesInPages += writer.output.count
        writer.output.removeAll()
        lineCount = 0
    }

    private mutating func write(_ record: borrowing ExchangeRecord) {
        let time = text(of: record.time)
        writer.member("time", time)
        writer.member("client", address: record.client)
        writer.member("caller", record.caller?.text)
        writer.member("host", record.endpoint?.host.text)
        writer.member("port", record.endpoint.map { Int64($0.port) })
        writer.member("identity", record.identity)
        writer.member("method", record.boundedMethod)
        writer.member("path", record.boundedPath)
        writer.member("status", record.status.map { Int64($0) })
        writer.member("refusal", record.refusal)
        writer.member("bytes_up", Int64(record.bytesUp))
        writer.member("bytes_down", Int64(record.bytesDown))
        write(record.times)
        writer.member("kind", record.kind.rawValue)
        writer.member("rule", record.partner?.name)
        writer.member("address", address: record.address)
        writer.member("credentials", record.carried.credentials)
        writer.member("trace_id", record.trace?.id.description)
        writer.endLine()
    }

    /// A phase that did not take place is null.
    private mutating func write(_ times: ExchangeTimes) {
        var lengths = InlineArray<6, Int64?>(repeating: nil)
        times.forEachPhase { lengths[$0.rawValue] = $1 }
        writer.member("duration_ms", times.millisecondsInAll)
        writer.member("wait_ms", lengths[ExchangePhase.wait.rawValue])
        writer.member("dns_ms", lengths[ExchangePhase.dns.rawValue])
        writer.member("connect_ms", lengths[ExchangePhase.connect.rawValue])
        writer.member("handshake_ms", lengths[ExchangePhase.handshake.rawValue])
        writer.member("response_ms", lengths[ExchangePhase.response.rawValue])
    }

    private mutating func text(of time: Timestamp?) -> String? {
        guard let time else { return nil }
        if lastTime?.value != time { lastTime = (time, time.precise) }
        return lastTime?.text
    }
}

extension JSONWriter {
    fileprivate mutating func member(_ name: StaticString, address: SocketAddress?) {
        guard let address else { return member(name, String?.none) }
        member(name) { address.write(to: &$0) }
    }
}
