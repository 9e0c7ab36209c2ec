import EventLoop
import HTTP
import PKI
import Policy
import Support
import Telemetry
import Upstream

/// Makes one OAuth client's requests to its authorization server, under one identity.
struct AuthorizationServer {
    /// The values of `grant_type`.
    enum GrantType: String {
        case clientCredentials = "client_credentials"
        case authorizationCode = "authorization_code"
        case refreshToken = "refresh_token"
        case deviceCode = "urn:ietf:params:oauth:grant-type:device_code"
        case jwtBearer = "urn:ietf:params:oauth:grant-type:jwt-bearer"
    }

    /// The form fields whose values are masked if an error repeats them.
    private static let secretFields: Set = [
        "client_secret", "client_assertion", "refresh_token", "code", "code_verifier", "device_code", "token",
        "assertion",
    ]

    let metadata: ServerMetadata
    let endpoints: OAuthClient.Endpoints
    let identityName: String?
    let binding: TokenBinding
    let upstream: Upstream
    private let signingIdentity: Identity?
    private let keychain: KeychainCache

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
        let signing = try await keychain.identity(ifNamed: client.signingIdentity, on: upstream.loop)
        // A token is bound to the certificate on the connection, which may be older than the keychain's.
        var shown: Identity?
        if let name = approach.identity { shown = try await upstream.identity(named: name) }
        self.keychain = keychain
        self.metadata = metadata
        self.upstream = upstream
        signingIdentity = signing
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

    /// By the client credentials grant, or the JWT-bearer grant.
    func tokenWithoutLogin() async throws(RetryableFailure) -> AccessToken {
        let reply: Reply
        if let bearer = client.bearerGrant {
            // Some servers read the scope from the form, and some from the JWT.
            let fields = scopeAndParameters
            let jwt = try await sign(bearer.assertion, about: bearer.subject, scope: fields[only: "scope"])
            reply = try await grant(.jwtBearer, [FormField("assertion", jwt)] + fields)
        } else {
            reply = try await grant(.clientCredentials, scopeAndParameters)
        }
        try reply.requireSuccess()
        return try accessToken(in: reply)
    }

    func accessToken(in reply: Reply) throws(RetryableFailure) -> AccessToken {
        try AccessToken(in: reply, ofAnyType: client.takesAnyTokenType)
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
                FormField("client_assertion", try await sign(assertion, about: client.id)),
            ]
        case .certificate, .unauthenticated: break
        }
        let secrets =
            form.filter { Self.secretFields.contains($0.name) }.map(\.value) + [secret, basic ?? ""]
        let signatures = upstream.configuration.signatures(of: client, at: url.endpoint)
        return try await upstream.ask(
            url, as: identityName, posting: form, basic: basic, secrets: secrets,
            despitePinReports: client.passesPinReports && signatures.allSatisfy(\.passesPinReports)
        ) { request throws(Problem) in
            var signed = try await signing(request, to: url, with: signatures)
            if let asserter = asserter(of: form), !signed.signatories.contains(asserter) {
                signed.signatories.append(asserter)
            }
            return signed
        }
    }

    private func sign(_ assertion: OAuthClient.Assertion, about subject: String, scope: String? = nil)
        async throws(RetryableFailure) -> String
    {
        guard let signingIdentity else {
            throw RetryableFailure("there is no key to sign the client assertion")
        }
        let usualAudience = (client.profile == .fapi2 ? metadata.issuer : nil) ?? endpoints.token.description
        let claims = AssertionClaims(
            issuer: client.id, subject: subject, audience: assertion.audience ?? usualAudience, scope: scope)
        return try await RetryableFailure.wrapping { () throws(Problem) in
            try await WorkerPool.waiting.run { () throws(Problem) in
                try assertion.signed(claims, by: signingIdentity)
            }
        }
    }

    /// The identity that signed the form's assertion, if it has one.
    private func asserter(of form: [FormField]) -> Signatory? {
        guard let name = client.signingIdentity, let signingIdentity,
            form.contains(where: { $0.name == "assertion" || $0.name == "client_assertion" })
        else { return nil }
        return Signatory(identity: name, serial: signingIdentity.certificate.serialText)
    }

    private func signing(_ original: OwnRequest, to url: OAuthURL, with signatures: [Credential])
        async throws(Problem) -> OwnRequest
    {
        guard !signatures.isEmpty else { return original }
        var request = original
        var signed = SignableRequest(request.head, edits: request.edits, body: request.body, to: url.endpoint)
        for settings in signatures.compactMap(\.signature) {
            let signer = try await RequestSigner(settings, keychain: keychain, on: upstream.loop)
            do { signed = try await signer.signed(signed) } catch {
                throw Problem(
                    "it cannot be signed: \(error.problem.message)",
                    hint: "`sign_with` chooses the signature of token requests; `pingate sign` tries one")
            }
            if let signatory = signer.signatory { request.signatories.append(signatory) }
        }
        request.edits = signed.edits
        return request
    }
}

extension Upstream {
    /// Makes one request to an authorization server: a POST of `form`, or else a GET. Even the request for a
    /// discovery document counts as carrying a secret, since the document says where secrets go. `finish`
    /// returns the request as it is to leave.
    func ask(
        _ url: OAuthURL, as identity: String?, posting form: [FormField]? = nil, basic: String? = nil,
        secrets: [String] = [], despitePinReports: Bool = false,
        finish: (OwnRequest) async throws(Problem) -> OwnRequest = { $0 }
    ) async throws(RetryableFailure) -> Reply {
        let asked = Timestamp.now
        do throws(Problem) {
            var request = try OwnRequest(
                url: url.description,
                body: form.map { ("application/x-www-form-urlencoded", Array($0.formEncoded.utf8)) },
                fields: [("Accept", "application/json")]
                    + (basic.map { [("Authorization", "Basic \($0)")] } ?? []))
            request = try await finish(request)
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
