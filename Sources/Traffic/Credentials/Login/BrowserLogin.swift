import Addresses
import EventLoop
import HTTP
import PKI
import Policy
import Support
import TLS
import Upstream

/// The authorization code grant, with PKCE (RFC 7636) and a redirect to loopback (RFC 8252).
struct BrowserLogin {
    private static let timeout = Duration.minutes(10)

    let nonce = String.unguessable()
    private let state = String.unguessable()
    private let verifier = String.unguessable()
    private let server: AuthorizationServer

    init(at server: AuthorizationServer) { self.server = server }

    /// Returns the token endpoint's answer.
    func run(telling tell: (String) -> Void) async throws(RetryableFailure) -> Reply {
        guard let page = server.endpoints.authorization else {
            throw RetryableFailure(
                "the server has no authorization endpoint", hint: "give `authorization_url`, or use --device")
        }
        let redirect = server.client.redirect
        let catcher = try RedirectCatcher(at: redirect, on: server.upstream.loop)
        let returnTo = FormField("redirect_uri", redirect.text(port: catcher.port))
        let query =
            [
                FormField("response_type", "code"), FormField("client_id", server.client.id), returnTo,
                FormField("state", state), FormField("code_challenge_method", "S256"),
                FormField("code_challenge", Array(verifier.utf8).sha256.base64URL),
            ] + (server.client.scopes.contains("openid") ? [FormField("nonce", nonce)] : []) + server.wishes
        tell("Open this address in a browser on this machine:")
        tell("\(page)\(page.description.contains("?") ? "&" : "?")\(query.formEncoded)")
        guard let result = await catcher.query(within: Self.timeout) else {
            throw RetryableFailure(
                "no browser came back within \(Self.timeout.withUnit)",
                hint: "try again; on a machine without a browser, use --device")
        }
        return try await server.grant(
            "authorization_code",
            [FormField("code", try code(in: result)), returnTo, FormField("code_verifier", verifier)])
    }

    private func code(in result: [FormField]) throws(RetryableFailure) -> String {
        guard result[only: "state"] == state else {
            throw RetryableFailure(
                "the browser came back with the wrong state, so its answer is not to this login",
                hint: "close older login pages, and try again")
        }
        let isNamed = server.metadata.namesIssuerInRedirects || result.contains { $0.name == "iss" }
        if let issuer = server.metadata.issuer, isNamed, result[only: "iss"] != issuer {
            throw RetryableFailure(
                "the browser came back from the issuer \((result[only: "iss"] ?? "").quoted), and not from \(issuer)",
                hint: "check `issuer`")
        }
        guard let code = result[only: "code"], result[only: "error"] == nil else {
            let said = ["error", "error_description"].compactMap { result[only: $0] }.joined(separator: ": ")
            throw RetryableFailure(
                "the server granted no access: \(said.quoted)", hint: "try again, and give consent")
        }
        return code
    }
}

/// Listens for the one request with which the browser comes back.
private final class RedirectCatcher {
    private static let limits = MessageLimits(headBytes: 65536, fieldCount: 200)

    let port: UInt16
    private let path: String
    private let loop: EventLoop
    private let ended = AsyncCondition()
    private var result: [FormField]?

    init(at redirect: RedirectURL, on loop: EventLoop) throws(RetryableFailure) {
        (path, self.loop) = (redirect.path.isEmpty ? "/" : redirect.path, loop)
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
            return LocalResponse(status: 404, reason: "Not Found", body: "There is nothing here.\n")
                .write(to: &channel.output, answering: head.method)
        }
        result = [FormField](formEncoded: head.query)
        LocalResponse(
            status: 200, reason: "OK", body: "You can close this page. The terminal shows the result.\n"
        )
        .write(to: &channel.output, answering: head.method)
        ended.notify()
    }
}
