import Addresses
import Support

/// The gateway as the client of one OAuth 2.0 server.
package struct OAuthClient: Hashable, Sendable {
    package enum Grant: String, CaseIterable, Sendable {
        case clientCredentials = "client_credentials"
        case authorizationCode = "authorization_code"
        case deviceCode = "device_code"
        /// A refresh token that was issued elsewhere.
        case refreshToken = "refresh_token"

        package var needsLogin: Bool { self != .clientCredentials }
    }

    package enum Authentication: Hashable, Sendable {
        case basic(secret: String)
        case body(secret: String)
        /// By the client certificate of the TLS connection (RFC 8705).
        case certificate
        /// By a signed JWT (RFC 7523).
        case assertion(Assertion)
        /// A public client.
        case unauthenticated

        package var secretName: String? {
            switch self {
            case .basic(let name), .body(let name): name
            case .certificate, .assertion, .unauthenticated: nil
            }
        }

        package var signingIdentity: String? {
            if case .assertion(let assertion) = self { assertion.identity } else { nil }
        }
    }

    package struct Assertion: Hashable, Sendable {
        package enum RSAAlgorithm: String, CaseIterable, Sendable { case rs256, ps256 }

        package let identity: String
        package let keyID: String?
        /// Nil to use the token endpoint's URL.
        package let audience: String?
        package let rsaAlgorithm: RSAAlgorithm
    }

    package struct Endpoints: Hashable, Sendable {
        package var token: OAuthURL
        package var authorization: OAuthURL?
        package var device: OAuthURL?
        package var revocation: OAuthURL?

        package init(token: OAuthURL, authorization: OAuthURL?, device: OAuthURL?, revocation: OAuthURL?) {
            self.token = token
            self.authorization = authorization
            self.device = device
            self.revocation = revocation
        }

        /// The endpoints that the gateway itself calls, and at which it authenticates.
        package var backChannel: [OAuthURL] { [token, device, revocation].compactMap(\.self) }
    }

    package enum Server: Hashable, Sendable {
        case stated(Endpoints, issuer: OAuthURL?)
        /// The endpoints come from the issuer's metadata. Their hosts are stated in the configuration, so that
        /// they are closed to callers before anything has been discovered.
        case discovered(issuer: OAuthURL, tokenHosts: Set<HostName>)
    }

    package let id: String
    package let server: Server
    /// Whether the client authenticates even to a server that misses its report-only pins.
    package internal(set) var passesPinReports = false
    package let grant: Grant
    package let authentication: Authentication
    package let scopes: [String]
    /// `audience`, and whatever else is sent when asking for access.
    package let parameters: [FormField]
    package let redirect: RedirectURL
    package let maximumLoginAge: Duration?

    /// The hosts at which the client authenticates.
    package var tokenHosts: Set<HostName> {
        switch server {
        case .stated(let endpoints, _): Set(endpoints.backChannel.map(\.endpoint.host))
        case .discovered(_, let hosts): hosts
        }
    }
}

extension OAuthClient {
    enum Key: String, CaseIterable {
        case issuer, grant, secret, scopes, audience, parameters
        case clientID = "client_id"
        case clientAuth = "client_auth"
        case tokenURL = "token_url"
        case tokenHosts = "token_hosts"
        case authorizationURL = "authorization_url"
        case deviceURL = "device_url"
        case revocationURL = "revocation_url"
        case redirectURL = "redirect_url"
        case signingIdentity = "signing_identity"
        case keyID = "key_id"
        case assertionAudience = "assertion_audience"
        case rsaAlgorithm = "rsa_algorithm"
        case maxLoginAge = "max_login_age"
    }

    /// The names are those of OAuth's registry.
    private enum Method: String, CaseIterable {
        case basic = "client_secret_basic"
        case body = "client_secret_post"
        case certificate = "tls_client_auth"
        case assertion = "private_key_jwt"
        case unauthenticated = "none"
    }

    /// The parameters that the gateway sets itself, which `parameters` may not replace.
    private static let ownParameters: Set = [
        "grant_type", "scope", "client_id", "client_secret", "client_assertion", "client_assertion_type",
        "refresh_token", "response_type", "redirect_uri", "state", "nonce", "code_challenge",
        "code_challenge_method",
    ]

    init(_ values: CredentialFields<Key>) throws(Problem) {
        id = try values.required(.clientID).string("a client ID")
        grant = try values[.grant]?.choice(of: Grant.self) ?? .clientCredentials
        if !grant.needsLogin {
            try values.refuse(
                .authorizationURL, .deviceURL, .redirectURL, .maxLoginAge,
                needing: "a `grant` that needs a login")
        }
        authentication = try Self.authentication(values, for: grant)
        scopes = try Self.scopes(values)
        parameters = try Self.parameters(values)
        server = try Self.server(values, for: grant)
        if grant.needsLogin, scopes.contains("openid") {
            try values.required(.issuer, because: " to check the ID token that the scope openid brings")
        }
        redirect = try values[.redirectURL]?.parsed("a URL", by: RedirectURL.init(parsing:)) ?? .standard
        maximumLoginAge = try values[.maxLoginAge]?.duration()
    }

    /// An item of the list may itself hold several scopes, with spaces between them.
    private static func scopes(_ values: CredentialFields<Key>) throws(Problem) -> [String] {
        var scopes: [String] = []
        for item in values[.scopes]?.items ?? [] {
            scopes += try item.string("a scope").split(whereSeparator: \.isWhitespace).map(String.init)
        }
        return scopes
    }

    private static func server(_ values: CredentialFields<Key>, for grant: Grant) throws(Problem) -> Server {
        func url(_ key: Key) throws(Problem) -> OAuthURL? {
            try values[key]?.parsed("a URL", by: OAuthURL.init(parsing:))
        }
        let issuer = try url(.issuer)
        if let issuer, values[.tokenURL] == nil {
            try values.refuse(.authorizationURL, .deviceURL, .revocationURL, needing: "`token_url`")
            let hosts = try values[.tokenHosts]?.nonEmptyItems("host names", hint: "name one, or remove it")
                .map { item throws(Problem) in try item.hostName() }
            return .discovered(issuer: issuer, tokenHosts: Set(hosts ?? [issuer.endpoint.host]))
        }
        let token = try values.required(.tokenURL, because: ", or an `issuer` to discover it from")
            .parsed("a URL", by: OAuthURL.init(parsing:))
        try values.refuse(.tokenHosts, needing: "an `issuer` in place of `token_url`")
        if grant == .authorizationCode { try values.required(.authorizationURL) }
        if grant == .deviceCode { try values.required(.deviceURL) }
        let endpoints = try Endpoints(
            token: token, authorization: url(.authorizationURL), device: url(.deviceURL),
            revocation: url(.revocationURL))
        return .stated(endpoints, issuer: issuer)
    }

    private static func authentication(_ values: CredentialFields<Key>, for grant: Grant) throws(Problem)
        -> Authentication
    {
        let implied: Method =
            if values[.signingIdentity] != nil {
                .assertion
            } else if values[.secret] != nil {
                .basic
            } else {
                grant.needsLogin ? .unauthenticated : .certificate
            }
        let method = try values[.clientAuth]?.choice(of: Method.self) ?? implied
        if method != .basic, method != .body {
            try values.refuse(.secret, needing: "`client_auth: client_secret_basic` or `client_secret_post`")
        }
        if method != .assertion {
            try values.refuse(
                .signingIdentity, .keyID, .assertionAudience, .rsaAlgorithm,
                needing: "`client_auth: private_key_jwt`")
        }
        switch method {
        case .basic: return .basic(secret: try values.required(.secret).keychainItem())
        case .body: return .body(secret: try values.required(.secret).keychainItem())
        case .certificate: return .certificate
        case .unauthenticated: return .unauthenticated
        case .assertion:
            return try .assertion(
                Assertion(
                    identity: values.required(.signingIdentity).string("an identity's name"),
                    keyID: values[.keyID]?.string("a key ID"),
                    audience: values[.assertionAudience]?.string("an audience"),
                    rsaAlgorithm: values[.rsaAlgorithm]?.choice(of: Assertion.RSAAlgorithm.self) ?? .rs256))
        }
    }

    private static func parameters(_ values: CredentialFields<Key>) throws(Problem) -> [FormField] {
        var parameters: [FormField] = []
        if let audience = try values[.audience]?.string("an audience") {
            parameters.append(FormField("audience", audience))
        }
        for field in try values[.parameters]?.fields(like: "{resource: \"https://api.bank.example\"}") ?? [] {
            guard !ownParameters.contains(field.key) else {
                throw Problem(
                    "the gateway sets the parameter \(field.key) itself", at: field.place,
                    hint: "remove it; `grant`, `scopes`, `client_id` and `secret` are keys of the credential")
            }
            for item in try field.value.nonEmptyItems("a value", hint: "write one after the colon") {
                parameters.append(FormField(field.key, try item.string("a value")))
            }
        }
        return parameters
    }
}
