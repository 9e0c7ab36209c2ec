import Addresses
import EventLoop
import HTTP
import Support

/// A request of the gateway's own. It takes the same path as a caller's, from the rule onwards.
package struct OwnRequest: Sendable {
    let head: RequestHead
    let body: [UInt8]
    let endpoint: Endpoint
    let scheme: Scheme

    /// A POST if there is a body, else a GET.
    package init(url: String, body: (type: String, bytes: [UInt8])? = nil) throws(Problem) {
        let unusable = Problem("the URL is not a plain http or https one")
        guard url.utf8.allSatisfy({ $0 > 0x20 && $0 < 0x7F }) else { throw unusable }
        let content = body.map { "Content-Type: \($0.type)\r\nContent-Length: \($0.bytes.count)\r\n" } ?? ""
        let text = Array(
            "\(body == nil ? "GET" : "POST") \(url.prefix { $0 != "#" }) HTTP/1.1\r\nHost: \r\nUser-Agent: pingate\r\n\(content)\r\n"
                .utf8)
        let limits = MessageLimits(headBytes: text.count, fieldCount: 8)
        guard let head = text.withUnsafeBytes({ try? RequestHead($0, limits: limits) }),
            case .absolute(let scheme) = head.form
        else { throw unusable }
        (self.head, self.scheme, self.body) = (head, scheme, body?.bytes ?? [])
        endpoint = try Endpoint(
            parsing: String(decoding: head.authority, as: UTF8.self), defaultPort: scheme.defaultPort)
    }
}

extension Upstream {
    package func send(
        _ request: OwnRequest, as asker: Destination.Asker, sizeLimit: Int, timeout: Duration
    ) async throws(Problem) -> (head: ResponseHead, body: [UInt8]) {
        let gatherer = ResponseGatherer(sizeLimit: sizeLimit)
        let deadline = loop.after(timeout) {
            gatherer.end(.failure(Problem("no answer came within \(timeout.withUnit)")))
        }
        defer { deadline.cancel() }
        loop.spawn { [self] in
            do throws(Refusal) {
                let destination = Destination(request.endpoint, scheme: request.scheme, asker: asker)
                gatherer.send(
                    request, over: try await connection(to: destination, for: nil, isReplayable: false))
            } catch {
                gatherer.originFailed(error, wasStale: false)
            }
        }
        while true {
            if let outcome = gatherer.outcome { return try outcome.get() }
            await gatherer.ended.wait()
        }
    }
}

private final class ResponseGatherer: ResponseReceiver {
    typealias Outcome = Result<(head: ResponseHead, body: [UInt8]), Problem>

    let ended = Signal()
    private(set) var outcome: Outcome?
    private let sizeLimit: Int
    private var connection: OriginConnection?
    private var head: ResponseHead?
    private var body: [UInt8] = []

    init(sizeLimit: Int) { self.sizeLimit = sizeLimit }

    func send(_ request: OwnRequest, over connection: OriginConnection) {
        guard outcome == nil else { return connection.release() }
        self.connection = connection
        connection.send(
            request.head, replacingHost: String(decoding: request.head.authority, as: UTF8.self), to: self)
        request.body.withUnsafeBytes { connection.send(body: $0) }
        connection.sendEnd(trailers: nil)
    }

    func end(_ result: Outcome) {
        guard outcome == nil else { return }
        outcome = result
        connection.take()?.close()
        ended.notify()
    }

    func receive(_ head: ResponseHead) {
        self.head = head
        if case .length(let announced) = head.framing, announced > sizeLimit { refuseSize() }
    }

    func receive(body part: Bytes) {
        if body.count + part.count > sizeLimit { refuseSize() } else { body += part }
    }

    func receiveEnd(trailers: Fields?) {
        connection = nil
        if let head { end(.success((head, body))) }
    }

    func originFailed(_ refusal: Refusal, wasStale: Bool) {
        end(.failure(Problem("\(refusal.name): \(refusal.detail)", hint: refusal.fix)))
    }

    func originWritabilityChanged(_ isWritable: Bool) {}

    private func refuseSize() {
        end(.failure(Problem("the answer is larger than the limit of \(sizeLimit) bytes")))
    }
}
