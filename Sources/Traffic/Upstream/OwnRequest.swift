import Addresses
import EventLoop
import HTTP
import Support
import Telemetry

/// A request of the gateway's own. It takes the same path as a caller's, from the rule onwards.
package struct OwnRequest: Sendable {
    package let head: RequestHead
    package let body: [UInt8]
    /// It names the host, and may be given more, such as a signature.
    package var edits: RequestEdits
    /// The identities that have signed it, or an assertion in it.
    package var signatories: [Signatory] = []
    let endpoint: Endpoint
    let scheme: Scheme
    /// Such a request is never sent in cleartext or past a pin mismatch, even one that is only reported.
    package var carriesSecret = false
    /// Lets a request with a secret past a pin mismatch that is only reported.
    package var passesPinReports = false

    /// A POST if there is a body, else a GET.
    package init(
        url: String, body: (type: String, bytes: [UInt8])? = nil, fields: [(name: String, value: String)] = []
    ) throws(Problem) {
        let unusable = Problem("the URL is not a plain http or https one")
        guard let url = AbsoluteURL(url, schemes: [.http, .https]) else { throw unusable }
        let all =
            fields
            + (body.map { [("Content-Type", $0.type), ("Content-Length", String($0.bytes.count))] } ?? [])
        guard all.allSatisfy({ ($0.name + $0.value).utf8.allSatisfy { $0 >= 0x20 && $0 != 0x7F } }) else {
            throw Problem("a header field has a control character")
        }
        let content = all.map { "\($0.name): \($0.value)\r\n" }.joined()
        let text = Array(
            "\(body == nil ? "GET" : "POST") \(url.withoutFragment) HTTP/1.1\r\nHost: \r\nUser-Agent: pingate\r\n\(content)\r\n"
                .utf8)
        let limits = MessageLimits(headBytes: text.count, fieldCount: all.count + 2)
        guard let head = text.withUnsafeBytes({ try? RequestHead($0, limits: limits) }),
            case .absolute(let scheme) = head.form
        else { throw unusable }
        self.head = head
        edits = RequestEdits(host: String(decoding: head.authority, as: UTF8.self))
        self.scheme = scheme
        self.body = body?.bytes ?? []
        endpoint = url.origin.endpoint
    }
}

extension Upstream {
    package func send(
        _ request: OwnRequest, as asker: Destination.Asker, sizeLimit: Int, timeout: Duration
    ) async throws(Problem) -> (head: ResponseHead, body: [UInt8]) {
        let destination = Destination(request.endpoint, scheme: request.scheme, asker: asker)
        if let report = report(forGoingTo: destination) { _ = services.journal?.record(report) }
        let gatherer = ResponseGatherer(request, to: destination, through: self, sizeLimit: sizeLimit)
        let deadline = loop.after(timeout) {
            gatherer.recorder?.noteTimeout()
            gatherer.end(.failure(Problem("no answer came within \(timeout.withUnit)")))
        }
        defer { deadline.cancel() }
        gatherer.connect()
        while true {
            if let outcome = gatherer.outcome { return try outcome.get() }
            await gatherer.ended.wait()
        }
    }
}

private final class ResponseGatherer: ResponseReceiver {
    typealias Outcome = Result<(head: ResponseHead, body: [UInt8]), Problem>

    let ended = AsyncCondition()
    let recorder: OwnCallRecorder?
    private(set) var outcome: Outcome?
    private let request: OwnRequest
    private let destination: Destination
    private let upstream: Upstream
    private let sizeLimit: Int
    private let turn = Turn()
    private var attemptsLeft = 3
    private var connection: (any OriginStream)?
    private var head: ResponseHead?
    private var body: [UInt8] = []

    init(_ request: OwnRequest, to destination: Destination, through upstream: Upstream, sizeLimit: Int) {
        self.request = request
        self.destination = destination
        self.upstream = upstream
        self.sizeLimit = sizeLimit
        recorder = OwnCallRecorder(request, to: destination, through: upstream)
    }

    func connect() {
        attemptsLeft -= 1
        upstream.loop.spawn { [self] in
            do throws(Refusal) {
                send(
                    over: try await upstream.stream(
                        to: destination, for: recorder?.requester ?? .gateway,
                        needs: RequestNeeds(isReplayable: false), turn: turn))
            } catch {
                originFailed(error, fate: .unknown)
            }
        }
    }

    private func send(over connection: any OriginStream) {
        if request.carriesSecret, !connection.link.mayCarrySecret(despitePinReports: request.passesPinReports)
        {
            let flaw = connection.link.scheme == .http ? "is in cleartext" : "misses its report-only pins"
            end(
                .failure(Problem("the connection to \(request.endpoint) \(flaw), so no secret is sent on it"))
            )
        }
        guard outcome == nil else { return connection.release() }
        self.connection = connection
        recorder?.noteSending(request, over: connection.link)
        connection.send(request.head, edits: request.edits, to: self)
        request.body.withUnsafeBytes { connection.send(body: $0) }
        connection.sendEnd(trailers: nil)
    }

    func end(_ result: Outcome) {
        guard outcome == nil else { return }
        outcome = result
        turn.cancel()
        recorder?.end(bytesDown: body.count)
        connection.take()?.close()
        ended.notify()
    }

    func receive(_ head: ResponseHead) {
        self.head = head
        if !head.isInterim { recorder?.noteAnswer(head.status) }
        if case .length(let announced) = head.framing, announced > sizeLimit { refuseSize() }
    }

    func receive(body part: Bytes) {
        if body.count + part.count > sizeLimit { refuseSize() } else { body += part }
    }

    func receiveEnd(trailers: Fields?) {
        connection = nil
        if let head { end(.success((head, body))) }
    }

    func receive(switching head: ResponseHead, on link: OriginLink) { link.channel.close() }

    func originFailed(_ refusal: Refusal, fate: RequestFate) {
        connection = nil
        if case .unprocessed = fate, attemptsLeft > 0 { return connect() }
        recorder?.noteRefusal(refusal)
        if case .gateway = destination.asker, case .violation(var violation, _) = refusal {
            violation.traceID = recorder?.requester.traceID
            _ = upstream.services.journal?.record(violation)
        }
        end(.failure(Problem("\(refusal.name): \(refusal.detail)", hint: refusal.fix)))
    }

    func originWritabilityChanged(_ isWritable: Bool) {}

    private func refuseSize() {
        end(.failure(Problem("the answer is larger than the limit of \(sizeLimit) bytes")))
    }
}
