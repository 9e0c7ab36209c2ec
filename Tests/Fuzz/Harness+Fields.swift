import HTTP
import Policy
import Support
import Telemetry

extension Harness {
    /// The values of the fields that the gateway interprets: `traceparent` and `Retry-After`.
    static let fields = Harness(
        name: "fields",
        seeds: [
            "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01",
            "01-00000000000000000000000000000001-0000000000000001-00-more", "120",
            (fixtureTime + .minutes(5)).httpDate,
        ].map(\.latin1)
    ) { input in
        let text = String(decoding: input, as: UTF8.self)
        return [readsAsTraceparent(text), readsAsRetryAfter(text)].contains(true)
    }
}

/// A trace is continued exactly if the grammar allows the value, and its ids go on unchanged.
private func readsAsTraceparent(_ text: String) -> Bool {
    let settings = MonitoringSettings.Tracing(isOn: true, percentOfNew: 0)
    let bytes = Array(text.utf8)
    guard let trace = Trace.begin(traceparents: [text], under: settings) else {
        precondition(!isTraceparent(bytes) || bytes.contains { $0 >= 0x80 })
        return false
    }
    precondition(isTraceparent(bytes))
    precondition(trace.id.description.utf8.elementsEqual(bytes[3..<35]))
    precondition(trace.parent?.description.utf8.elementsEqual(bytes[36..<52]) == true)
    precondition((trace.span != nil) == "13579bdf".utf8.contains(bytes[54]))
    if let passedOn = trace.traceparent {
        let next = Trace.begin(traceparents: [passedOn], under: settings)
        precondition(next?.id == trace.id)
        precondition(next?.parent == trace.span)
    }
    return true
}

private func isTraceparent(_ bytes: [UInt8]) -> Bool {
    let dash = UInt8(ascii: "-")
    guard bytes.count >= 55, !bytes.starts(with: "ff".utf8) else { return false }
    guard bytes.count == 55 || (bytes[55] == dash && !bytes.starts(with: "00".utf8)) else { return false }
    let hasShape = (0..<55).allSatisfy {
        [2, 35, 52].contains($0) ? bytes[$0] == dash : "0123456789abcdef".utf8.contains(bytes[$0])
    }
    return hasShape && [bytes[3..<35], bytes[36..<52]].allSatisfy { $0.contains { $0 != UInt8(ascii: "0") } }
}

/// A wait is at most an hour, and reads the same when it is written as seconds or as a date.
private func readsAsRetryAfter(_ text: String) -> Bool {
    guard let wait = Duration(retryAfter: text, at: fixtureTime) else { return false }
    precondition((Duration.zero ... .hours(1)).contains(wait))
    let seconds = wait.components.seconds
    if let written = Int64(text) { precondition(seconds == min(written, 3600)) }
    for spelling in [String(seconds), (fixtureTime + wait).httpDate] {
        precondition(Duration(retryAfter: spelling, at: fixtureTime) == .seconds(seconds))
    }
    return true
}
