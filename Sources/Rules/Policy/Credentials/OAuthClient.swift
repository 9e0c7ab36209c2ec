import Addresses
import PKI
import Support

/// The gateway as the client of one OAuth 2.0 server.
package struct OAuthClient: Hashable, Sendable {
    package enum Grant: String, CaseIterable, Sendable {
        case clientCredentials = "client_credentials"
        case authorizationCode = "authorization_code"
        case deviceCode = "device_code"
        /// A refresh token that was issued elsewhere.
        case refreshToken = "refresh_token"
        /// A JWT that the client signs stands in for the login (RFC 7523, section 2.1).
        case jwtBearer = "jwt_bearer"

        package var needsLogin: Bool { self != .clientCredentials && self != .jwtBearer }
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
        package let keyID: KeyID?
        /// Nil to use the token endpoint's URL, or under FAPI 2.0 the issuer.
        package let audience: String?
        package let rsaAlgorithm: RSAAlgorithm
        /// Whether the JWT names the certificate by its thumbprint, as Entra ID requires.
        package let hasThumbprint: Bool

        /// The algorithm and the key ID with which an identity signs it. Throws if its key cannot serve.
        package func terms(for certificate: Certificate) throws(Problem)
            -> (algorithm: SigningAlgorithm, keyID: String?)
        {
            // An RSA-PSS key has only PS256, whatever `rsa_algorithm` says.
            var offered: [SigningAlgorithm] = [.rsaPSSSHA256, .ecdsaP256, .ecdsaP384, .ecdsaP521, .ed25519]
            if rsaAlgorithm == .rs256 { offered.insert(.rsaV15SHA256, at: 0) }
            guard let key = certificate.publicKey,
                let algorithm = try? offered.first(fitting: key, canUsePSS: true)
            else {
                throw Problem(
                    "its \(certificate.publicKey?.kind ?? "unreadable") key cannot sign a client assertion",
                    hint: "use an RSA, P-256, P-384, P-521 or Ed25519 key; an RSA-PSS key must allow SHA-256")
            }
            return (algorithm, try keyID?.text(for: certificate))
        }
    }

    /// What the client signs for the JWT-bearer grant.
    package struct BearerGrant: Hashable, Sendable {
        package let assertion: Assertion
        package let subject: String
    }

    package enum Profile: String, CaseIterable, Sendable { case fapi2 }

    package struct Endpoints: Hashable, Sendable {
        package var token: OAuthURL
        package var authorization: OAuthURL?
        package var device: OAuthURL?
        package var revocation: OAuthURL?
        /// Where a login's authorization request is pushed (RFC 9126).
        package var pushed: OAuthURL?

        package init(
            token: OAuthURL, authorization: OAuthURL?, device: OAuthURL?, revocation: OAuthURL?,
            pushed: OAuthURL?
        ) {
            self.pushed = pushed
            self.token = token
            self.authorization = authorization
            self.device = device
            self.revocation = revocation
        }

        /// The endpoints that the gateway itself calls, and at which it authenticates.
        package var backChannel: [OAuthURL] { [token, device, revocation, pushed].compactMap(\.self) }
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
    /// Whether a token counts as a bearer token whatever the server calls it, since `prefix` says how to send it.
    package internal(set) var takesAnyTokenType = false
    package let profile: Profile?
    package let grant: Grant
    /// Nil for any other grant.
    package let bearerGrant: BearerGrant?
    /// The credentials that sign its requests to the server. Nil for those of the server's own rule.
    let signatureNames: [String]?
    package let authentication: Authentication
    package let scopes: [String]
    /// `audience`, and whatever else is sent when asking for access.
    package let parameters: [FormField]
    package let redirect: RedirectURL
    package let maximumLoginAge: Duration?

    /// How it signs its assertions, whether they authenticate it or make up its grant.
    package var assertion: Assertion? {
        if case .assertion(let assertion) = authentication { assertion } else { bearerGrant?.assertion }
    }

    package var signingIdentity: String? { assertion?.identity }

    /// False for a signature that would take the place of the client's secret.
    func canCarry(_ signature: Credential) -> Bool {
        guard case .basic = authentication else { return true }
        return !signature.fieldNames.contains { $0.lowercased() == "authorization" }
    }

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
        case issuer, grant, secret, scopes, audience, parameters, profile, subject, thumbprint
        case pushedURL = "par_url"
        case signWith = "sign_with"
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
        let id = try values.required(.clientID).string("a client ID")
        self.id = id
        grant = try values[.grant]?.choice(of: Grant.self) ?? .clientCredentials
        if !grant.needsLogin {
            try values.refuse(
                .authorizationURL, .deviceURL, .pushedURL, .redirectURL, .maxLoginAge,
                needing: "a `grant` that needs a login")
        }
        profile = try values[.profile]?.choice(of: Profile.self)
        authentication = try Self.authentication(values, for: grant, under: profile)
        if grant == .jwtBearer {
            bearerGrant = try BearerGrant(
                assertion: Self.assertion(values, under: profile),
                subject: values[.subject]?.string("a subject") ?? id)
        } else {
            try values.refuse(.subject, needing: "`grant: jwt_bearer`")
            bearerGrant = nil
        }
        signatureNames = try values[.signWith].map(Self.signatureNames)
        if profile == .fapi2 { try values.required(.issuer, because: " under `profile: fapi2`") }
        scopes = try Self.scopes(values)
        parameters = try Self.parameters(values)
        server = try Self.server(values, for: grant)
        if grant.needsLogin, scopes.contains("openid") {
            try values.required(.issuer, because: " to check the ID token that the scope openid brings")
        }
        redirect = try values[.redirectURL]?.parsed("a URL", by: RedirectURL.init(parsing:)) ?? .standard
        maximumLoginAge = try values[.maxLoginAge]?.duration()
    }

    private static func signatureNames(_ node: Node) throws(Problem) -> [String] {
        if node.isWord("none") { return [] }
        return try node.nonEmptyItems("a credential's name", hint: "write a name, a list of names, or `none`")
            .map { item throws(Problem) in try item.string("a credential's name") }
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
            try values.refuse(
                .authorizationURL, .deviceURL, .revocationURL, .pushedURL, needing: "`token_url`")
            let hosts = try values[.tokenHosts]?.nonEmptyItems("host names", hint: "name one, or remove it")
                .map { item throws(Problem) in try item.hostName() }
            return .discovered(issuer: issuer, tokenHosts: Set(hosts ?? [issuer.endpoint.host]))
        }
        let token = try values.required(.tokenURL, because: ", or an `issuer` to discover it from")
            .parsed("a URL", by: OAuthURL.init(parsing:))
        try values.refuse(.tokenHosts, needing: "an `issuer` in place of `token_url`")
        if grant == .authorizationCode { try values.required(.authorizationURL) }
        if grant == .authorizationCode, values[.profile] != nil {
            try values.required(.pushedURL, because: " under `profile: fapi2`, unless it is discovered")
        }
        if grant == .deviceCode { try values.required(.deviceURL) }
        let endpoints = try Endpoints(
            token: token, authorization: url(.authorizationURL), device: url(.deviceURL),
            revocation: url(.revocationURL), pushed: url(.pushedURL))
        return .stated(endpoints, issuer: issuer)
    }

    private static func authentication(
        _ values: CredentialFields<Key>, for grant: Grant, under profile: Profile?
    )
        throws(Problem) -> Authentication
    {
        // The JWT-bearer grant's signature is proof enough for most servers.
        let implied: Method =
            if values[.signingIdentity] != nil, grant != .jwtBearer || profile == .fapi2 {
                .assertion
            } else if values[.secret] != nil {
                .basic
            } else {
                grant == .clientCredentials || profile == .fapi2 ? .certificate : .unauthenticated
            }
        let method = try values[.clientAuth]?.choice(of: Method.self) ?? implied
        if method != .assertion, method != .certificate, let node = values[.profile] {
            throw Problem(
                "FAPI 2.0 does not allow \(method.rawValue)", at: node.place,
                hint: "give a `signing_identity`, or set `client_auth: tls_client_auth`")
        }
        if method != .basic, method != .body {
            try values.refuse(.secret, needing: "`client_auth: client_secret_basic` or `client_secret_post`")
        }
        if method != .assertion, grant != .jwtBearer {
            try values.refuse(
                .signingIdentity, .keyID, .assertionAudience, .rsaAlgorithm, .thumbprint,
                needing: "`client_auth: private_key_jwt`")
        }
        switch method {
        case .basic: return .basic(secret: try values.required(.secret).keychainItem())
        case .body: return .body(secret: try values.required(.secret).keychainItem())
        case .certificate: return .certificate
        case .unauthenticated: return .unauthenticated
        case .assertion: return .assertion(try Self.assertion(values, under: profile))
        }
    }

    private static func assertion(_ values: CredentialFields<Key>, under profile: Profile?) throws(Problem)
        -> Assertion
    {
        let rsaAlgorithm = try values[.rsaAlgorithm]?.choice(of: Assertion.RSAAlgorithm.self)
        if profile == .fapi2, rsaAlgorithm == .rs256 {
            throw Problem(
                "FAPI 2.0 does not allow RS256", at: values[.rsaAlgorithm]?.place,
                hint: "remove `rsa_algorithm`, and the gateway uses PS256")
        }
        var keyID: KeyID?
        if let node = values[.keyID] {
            keyID = try node.isMap ? KeyID.byPin(in: node) : KeyID.fixed(node.string("a key ID"))
        }
        return try Assertion(
            identity: values.required(.signingIdentity).string("an identity's name"), keyID: keyID,
            audience: values[.assertionAudience]?.string("an audience"),
            rsaAlgorithm: rsaAlgorithm ?? (profile == .fapi2 ? .ps256 : .rs256),
            hasThumbprint: values[.thumbprint]?.boolean() ?? false)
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
