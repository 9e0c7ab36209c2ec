import Addresses
import EventLoop
import HTTP
import Policy
import Support
import TLS
import Upstream

/// Listens on loopback for the one request with which the browser comes back from a login.
final class RedirectListener {
    private static let limits = MessageLimits(headBytes: 65536, fieldCount: 200)

    let port: UInt16
    private let path: String
    private let loop: EventLoop
    private let ended = AsyncCondition()
    private var result: [FormField]?

    init(at redirect: RedirectURL, on loop: EventLoop) throws(RetryableFailure) {
        path = redirect.path.isEmpty ? "/" : redirect.path
        self.loop = loop
        func failure(_ error: SystemError) -> RetryableFailure {
            RetryableFailure(
                "cannot listen at \(redirect.address): \(error)",
                hint: "free the port, or change `redirect_url`")
        }
        let socket: Socket
        do { socket = try Socket(listeningOn: redirect.address) } catch { throw failure(error) }
        port = socket.localAddress?.port ?? redirect.address.port
        do { try Channel.accept(from: socket, on: loop, serve: serve) } catch { throw failure(error) }
    }

    /// Waits for the browser, and returns its request's query. Nil if the time runs out.
    func query(within timeout: Duration) async -> [FormField]? {
        let deadline = loop.after(timeout, ended.notify)
        defer { deadline.cancel() }
        await ended.wait()
        return result
    }

    private func serve(_ channel: Channel) async {
        channel.deadline = loop.now + .seconds(30)
        defer { channel.finish(timeout: .seconds(5)) }
        guard let head = try? await channel.requestHead(limits: Self.limits) else { return }
        guard head.path == path, !head.query.isEmpty, result == nil else {
            let notFound = LocalResponse(status: 404, reason: "Not Found", body: "There is nothing here.\n")
            notFound.write(to: &channel.output, answering: head.method)
            return
        }
        result = [FormField](formEncoded: head.query)
        let page = LocalResponse(
            status: 200, reason: "OK", body: "You can close this page. The terminal shows the result.\n")
        page.write(to: &channel.output, answering: head.method)
        ended.notify()
    }
}
