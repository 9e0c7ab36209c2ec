import EventLoop
import HTTP
import PKI
import Policy
import Support
import Upstream

/// Makes one OAuth client's requests to its authorization server, under one identity.
struct AuthorizationServer {
    /// The values of `grant_type`.
    enum GrantType: String {
        case clientCredentials = "client_credentials"
        case authorizationCode = "authorization_code"
        case refreshToken = "refresh_token"
        case deviceCode = "urn:ietf:params:oauth:grant-type:device_code"
    }

    /// The form fields whose values are masked if an error repeats them.
    private static let secretFields: Set = [
        "client_secret", "client_assertion", "refresh_token", "code", "code_verifier", "device_code", "token",
    ]

    let metadata: ServerMetadata
    let endpoints: OAuthClient.Endpoints
    let identityName: String?
    let binding: TokenBinding
    let upstream: Upstream
    private let signer: (any Signer)?

    var client: OAuthClient { binding.client }

    /// `identity` names the client certificate that the API call uses.
    init(
        _ metadata: ServerMetadata, of client: OAuthClient, identity: String?, caller: CallerName?,
        keychain: KeychainCache, upstream: Upstream
    ) async throws(Problem) {
        let approach = try metadata.approach(
            for: client, as: identity, caller: caller, under: upstream.configuration.rules)
        guard approach.identity != nil || client.authentication != .certificate else {
            throw Problem(
                "the client authenticates by certificate, but no identity applies",
                hint:
                    "give the credential a `secret`, or give an `identity` to the API's rule or to \(approach.endpoints.token.endpoint.host)"
            )
        }
        var secret: String?
        if let name = client.authentication.secretName {
            secret = try await keychain.secret(named: name, on: upstream.loop)
        }
        let signing = try await keychain.identity(
            named: client.authentication.signingIdentity, on: upstream.loop)
        let shown = try await keychain.identity(named: approach.identity, on: upstream.loop)
        self.metadata = metadata
        self.upstream = upstream
        signer = signing?.signer
        endpoints = approach.endpoints
        identityName = approach.identity
        binding = TokenBinding(
            client: client, secret: secret, signingCertificate: signing?.certificate,
            certificate: shown?.certificate)
    }

    /// The scopes and further parameters of a request for access.
    var scopeAndParameters: [FormField] {
        if client.scopes.isEmpty { return client.parameters }
        return [FormField("scope", client.scopes.joined(separator: " "))] + client.parameters
    }

    func clientCredentialsToken() async throws(RetryableFailure) -> AccessToken {
        let reply = try await grant(.clientCredentials, scopeAndParameters)
        try reply.requireSuccess()
        return try AccessToken(in: reply)
    }

    /// Sends no `scope`, so that it stays as the user granted it.
    func refresh(_ token: String) async throws(RetryableFailure) -> Reply {
        try await grant(.refreshToken, [FormField("refresh_token", token)] + client.parameters)
    }

    func grant(_ type: GrantType, _ fields: [FormField]) async throws(RetryableFailure) -> Reply {
        try await post([FormField("grant_type", type.rawValue)] + fields, to: endpoints.token)
    }

    /// Sends a form, with the client's authentication.
    func post(_ fields: [FormField], to url: OAuthURL) async throws(RetryableFailure) -> Reply {
        var form = fields + [FormField("client_id", client.id)]
        var basic: String?
        let secret = binding.secret ?? ""
        switch client.authentication {
        case .basic:
            // Some servers take a client_id beside the header for a second way of authenticating.
            if url != endpoints.device { form = fields }
            basic = "\(client.id.percentEncoded):\(secret.percentEncoded)".utf8.base64
        case .body: form.append(FormField("client_secret", secret))
        case .assertion(let assertion):
            form += [
                FormField("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"),
                FormField("client_assertion", try await sign(assertion)),
            ]
        case .certificate, .unauthenticated: break
        }
        let secrets =
            form.filter { Self.secretFields.contains($0.name) }.map(\.value) + [secret, basic ?? ""]
        return try await upstream.ask(
            url, as: identityName, posting: form, basic: basic, secrets: secrets,
            despitePinReports: client.passesPinReports)
    }

    private func sign(_ assertion: OAuthClient.Assertion) async throws(RetryableFailure) -> String {
        guard let signer else { throw RetryableFailure("there is no key to sign the client assertion") }
        let id = client.id
        let url = endpoints.token
        return try await RetryableFailure.wrapping { () throws(Problem) in
            try await WorkerPool.waiting.run { () throws(Problem) in
                try assertion.signed(by: signer, as: id, for: url)
            }
        }
    }
}

extension Upstream {
    /// Makes one request to an authorization server: a POST of `form`, or else a GET. Even the request for a
    /// discovery document counts as carrying a secret, since the document says where secrets go.
    func ask(
        _ url: OAuthURL, as identity: String?, posting form: [FormField]? = nil, basic: String? = nil,
        secrets: [String] = [], despitePinReports: Bool = false
    ) async throws(RetryableFailure) -> Reply {
        let asked = Timestamp.now
        do throws(Problem) {
            var request = try OwnRequest(
                url: url.description,
                body: form.map { ("application/x-www-form-urlencoded", Array($0.formEncoded.utf8)) },
                fields: [("Accept", "application/json")]
                    + (basic.map { [("Authorization", "Basic \($0)")] } ?? []))
            request.carriesSecret = true
            request.passesPinReports = despitePinReports
            let (head, body) = try await send(
                request, as: .gateway(identity: identity), sizeLimit: Reply.sizeLimit, timeout: .seconds(30))
            return Reply(
                from: url, status: head.status, body: body,
                retryAfter: head.fields.value(named: "Retry-After"),
                asked: asked, secrets: secrets)
        } catch {
            throw RetryableFailure(
                "the request to \(url.withoutQuery) failed: \(error.message)", hint: error.hint)
        }
    }
}
