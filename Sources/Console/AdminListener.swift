import EventLoop
import HTTP
import Support
import TLS

/// Answers health checks and scrapes, one request a connection.
package enum AdminListener {
    private static let limits = MessageLimits(headBytes: 16384, fieldCount: 100)
    private static let timeout = Duration.seconds(10)

    package static func start(_ listener: Socket, on loop: EventLoop, status: GatewayStatus)
        throws(SystemError)
    {
        _ = try Acceptor(listener, on: loop, onExhausted: { _ in }) { socket, _ in
            guard let channel = try? Channel(socket, on: loop) else { return }
            loop.spawn { await serve(channel, status: status) }
        }
    }

    private static func serve(_ channel: Channel, status: GatewayStatus) async {
        defer { channel.finish(patience: timeout) }
        channel.deadline = channel.loop.now + timeout
        var scanner = SectionScanner()
        var request: Result<RequestHead, MessageError>?
        try? await channel.wait {
            do throws(MessageError) {
                guard let length = try scanner.length(in: channel.input.bytes, limit: limits.headBytes) else {
                    return false
                }
                request = .success(try RequestHead(channel.input.bytes.first(length), limits: limits))
            } catch {
                request = .failure(error)
            }
            return true
        }
        switch request {
        case nil: break
        case .success(let head):
            respond(to: head, status: status).write(to: &channel.output, answering: head.method)
        case .failure(let error):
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
