import Addresses
import EventLoop
import Policy
import Support
import Telemetry

/// A record as OTLP spans, named and described as OpenTelemetry's conventions for HTTP clients ask.
extension ExchangeRecord {
    // The numbers of OTLP's `SpanKind` and `StatusCode`.
    private static let internalKind = 1
    private static let clientKind = 3
    private static let errorCode = 2

    /// A caller may make up any method, so only these name a span.
    private static let knownMethods = [
        "CONNECT", "DELETE", "GET", "HEAD", "OPTIONS", "PATCH", "POST", "PUT", "TRACE",
    ]

    /// The exchange's span, and a child of it for each step of a dial.
    var spans: [JSON] {
        guard let trace, let id = trace.span, let time, let ended = times.ended else { return [] }
        func span(_ id: SpanID, under parent: SpanID?, from start: Moment, to end: Moment) -> JSON {
            [
                "traceId": trace.id, "spanId": id, "parentSpanId": parent?.description ?? "",
                "startTimeUnixNano": OTLP.unixNanoseconds(
                    time - .milliseconds(ended.milliseconds(since: start))),
                "endTimeUnixNano": OTLP.unixNanoseconds(time - .milliseconds(ended.milliseconds(since: end))),
            ]
        }
        let status: JSON = errorType == nil ? [:] : ["code": Self.errorCode, "message": refusal ?? ""]
        let whole = span(id, under: trace.parent, from: times.start, to: ended).adding([
            "name": spanName, "kind": Self.clientKind, "attributes": spanAttributes, "status": status,
        ])
        let steps = zip(1..., times.dialSteps).map { number, step in
            span(id.derived(number), under: id, from: step.began, to: step.ended)
                .adding(["name": step.phase.name, "kind": Self.internalKind])
        }
        return [whole] + steps
    }

    private var spanName: String {
        guard let method else { return kind.rawValue }
        return Self.knownMethods.contains(method) ? method : "HTTP"
    }

    private var errorType: String? {
        if let refusal { return refusal }
        if let status { return status >= 400 ? String(status) : nil }
        return kind == .request || kind == .gateway ? "unanswered" : nil
    }

    /// The URL without its query.
    private var url: String? {
        guard let endpoint, let path else { return nil }
        let authority = endpoint.port == (usesTLS ? 443 : 80) ? endpoint.host.bracketed : endpoint.description
        return "\(usesTLS ? "https" : "http")://\(authority)\(path.hasPrefix("/") ? path : "")"
    }

    private var spanAttributes: [JSON] {
        let unknownMethod = method.flatMap { Self.knownMethods.contains($0) ? nil : $0 }
        let methodName: String? = unknownMethod == nil ? method : "_OTHER"
        let conventional: JSON = [
            "http.request.method": methodName, "http.request.method_original": unknownMethod,
            "http.response.status_code": status, "url.full": url, "error.type": errorType,
            "server.address": endpoint?.host, "server.port": endpoint.map { Int($0.port) },
            "network.peer.address": address?.ip, "network.peer.port": address.map { Int($0.port) },
        ]
        let own: JSON = [
            "kind": kind.rawValue, "rule": partner?.partner, "caller": caller, "identity": identity,
        ]
        return OTLP.attributes(conventional) + OTLP.ownAttributes(own.adding(times.phaseFields))
    }
}

extension ExchangeTimes {
    /// `wait_ms` and the like, for each phase but the total. One that did not take place is null.
    fileprivate var phaseFields: JSON {
        var lengths: [ExchangePhase: Int64] = [:]
        forEachPhase { lengths[$0] = $1 }
        let phases = ExchangePhase.allCases.filter { $0 != .total }
        return .object(phases.map { ("\($0.name)_ms", lengths[$0].map(JSON.integer) ?? .null) })
    }
}
