import PKI
import Policy
import Support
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
                "the server has no authorization endpoint at an https URL",
                hint: "give `authorization_url`, or use --device")
        }
        let redirect = server.client.redirect
        let listener = try RedirectListener(at: redirect, on: server.upstream.loop)
        let returnTo = FormField("redirect_uri", redirect.text(port: listener.port))
        var query = [
            FormField("response_type", "code"),
            FormField("client_id", server.client.id),
            returnTo,
            FormField("state", state),
            FormField("code_challenge_method", "S256"),
            FormField("code_challenge", Array(verifier.utf8).sha256.base64URL),
        ]
        if server.client.scopes.contains("openid") { query.append(FormField("nonce", nonce)) }
        query += server.scopeAndParameters
        if server.metadata.takesOnlyPushedRequests(from: server.client) { query = try await push(query) }
        tell("Open this address in a browser on this machine:")
        tell("\(page)\(page.description.contains("?") ? "&" : "?")\(query.formEncoded)")
        guard let result = await listener.query(within: Self.timeout) else {
            throw RetryableFailure(
                "no browser came back within \(Self.timeout.withUnit)",
                hint: "try again; on a machine without a browser, use --device")
        }
        return try await server.grant(
            .authorizationCode,
            [FormField("code", try code(in: result)), returnTo, FormField("code_verifier", verifier)])
    }

    /// Hands the authorization request to the server itself (RFC 9126), and returns the query that refers to it.
    private func push(_ query: [FormField]) async throws(RetryableFailure) -> [FormField] {
        guard let url = server.endpoints.pushed else {
            throw RetryableFailure(
                "the login must be pushed, but the server names no https pushed_authorization_request_endpoint",
                hint: "give `token_url`, `authorization_url` and `par_url`")
        }
        let reply = try await server.post(query.filter { $0.name != "client_id" }, to: url)
        try reply.requireSuccess()
        guard let reference = reply.members["request_uri"] else {
            throw reply.unusable("with no request_uri")
        }
        return [FormField("client_id", server.client.id), FormField("request_uri", reference)]
    }

    /// The authorization code in the redirect's query, once its state and issuer have been checked.
    private func code(in result: [FormField]) throws(RetryableFailure) -> String {
        guard result[only: "state"] == state else {
            throw RetryableFailure(
                "the browser came back with the wrong state, so its answer is not to this login",
                hint: "close older login pages, and try again")
        }
        let isNamed =
            server.metadata.namesIssuerInRedirects || server.client.profile == .fapi2
            || result.contains { $0.name == "iss" }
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
