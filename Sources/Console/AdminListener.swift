import EventLoop
import HTTP
import Support
import TLS
import Upstream

/// Answers health checks and scrapes, one request a connection.
package enum AdminListener {
    private static let limits = MessageLimits(headBytes: 16384, fieldCount: 100)
    private static let timeout = Duration.seconds(10)

    package static func start(_ listener: Socket, on loop: EventLoop, status: GatewayStatus)
        throws(SystemError)
    {
        try Channel.accept(from: listener, on: loop) { await serve($0, status: status) }
    }

    private static func serve(_ channel: Channel, status: GatewayStatus) async {
        defer { channel.finish(patience: timeout) }
        channel.deadline = channel.loop.now + timeout
        do {
            guard let head = try await channel.requestHead(limits: limits) else { return }
            respond(to: head, status: status).write(to: &channel.output, answering: head.method)
        } catch {
            LocalResponse(status: error.status, reason: "Bad Request", body: error.reason + "\n").write(
                to: &channel.output, answering: nil)
        }
    }

    private static func respond(to head: RequestHead, status: GatewayStatus) -> LocalResponse {
        switch head.path {
        case "/healthz":
            return LocalResponse(status: 200, reason: "OK", body: "ok\n")
        case "/readyz":
            let facts = status.current
            if facts.isDraining {
                return LocalResponse(status: 503, reason: "Service Unavailable", body: "draining\n")
            }
            if case .failure(let problem) = facts.keychain {
                return LocalResponse(
                    status: 503, reason: "Service Unavailable",
                    body: "keychain: \(problem.message.printable)\n")
            }
            let note = facts.reloads.hasLastFailed ? ", on the last good configuration" : ""
            return LocalResponse(status: 200, reason: "OK", body: "ready\(note)\n")
        case "/metrics":
            var response = LocalResponse(status: 200, reason: "OK", body: status.metrics)
            response.contentType = "text/plain; version=0.0.4; charset=utf-8"
            return response
        default:
            return LocalResponse(
                status: 404, reason: "Not Found", body: "Try /healthz, /readyz or /metrics.\n")
        }
    }
}
