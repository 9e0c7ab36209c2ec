import Policy
import Support
import Upstream

/// An authorization server's addresses, from the configuration or from its discovery document.
struct ServerMetadata: Sendable {
    let issuer: String?
    /// Whether it promises to name itself in a redirect (RFC 9207).
    var namesIssuerInRedirects = false
    /// Whether it takes an authorization request only if that has been pushed (RFC 9126).
    private var requiresPushedRequests = false
    private let usual: OAuthClient.Endpoints
    /// The endpoints for a client that shows a certificate, if they differ (RFC 8705, section 5).
    private var forCertificates: OAuthClient.Endpoints?

    init(_ endpoints: OAuthClient.Endpoints, issuer: OAuthURL?) {
        usual = endpoints
        requiresPushedRequests = endpoints.pushed != nil
        self.issuer = issuer?.description
    }

    init(in reply: Reply, of expected: OAuthURL) throws(RetryableFailure) {
        guard let stated = reply.members["issuer"],
            stated.withoutFinalSlash == expected.description.withoutFinalSlash
        else { throw reply.unusable("it describes the issuer \((reply.members["issuer"] ?? "").quoted)") }
        /// Takes each endpoint from the first layer that has it.
        func endpoints(in layers: Members...) throws(RetryableFailure) -> OAuthClient.Endpoints {
            func url(_ name: String) throws(RetryableFailure) -> OAuthURL? {
                guard let text = layers.lazy.compactMap({ $0[name] }).first else { return nil }
                do { return try OAuthURL(parsing: text) } catch {
                    throw reply.unusable("its \(name) is not a plain https URL")
                }
            }
            guard let token = try url("token_endpoint") else {
                throw reply.unusable("with no token_endpoint")
            }
            // Any other endpoint that is odd counts as absent, so that only a grant which needs it fails.
            return OAuthClient.Endpoints(
                token: token, authorization: try? url("authorization_endpoint"),
                device: try? url("device_authorization_endpoint"),
                revocation: try? url("revocation_endpoint"),
                pushed: try? url("pushed_authorization_request_endpoint"))
        }
        issuer = stated
        usual = try endpoints(in: reply.members)
        namesIssuerInRedirects = reply.members.isTrue("authorization_response_iss_parameter_supported")
        requiresPushedRequests = reply.members.isTrue("require_pushed_authorization_requests")
        if let aliases = reply.members.object("mtls_endpoint_aliases") {
            forCertificates = try endpoints(in: aliases, reply.members)
            forCertificates?.authorization = usual.authorization
        }
    }

    /// Fetches OpenID Connect's discovery document, or else that of RFC 8414.
    static func discover(_ issuer: OAuthURL, as identity: String?, through upstream: Upstream)
        async throws(RetryableFailure) -> ServerMetadata
    {
        let origin = issuer.withoutQuery.dropLast(issuer.path.count)
        let path = issuer.path.withoutFinalSlash
        func get(_ address: String) async throws(RetryableFailure) -> Reply {
            let url = try await RetryableFailure.wrapping { () throws(Problem) in
                try OAuthURL(parsing: address)
            }
            return try await upstream.ask(url, as: identity)
        }
        var reply = try await get("\(origin)\(path)/.well-known/openid-configuration")
        // An API gateway may answer an unknown path with 400, 401 or 403, and a web application with a page.
        if reply.members["issuer"] == nil, reply.status < 500, reply.status != 429 {
            let other = try await get("\(origin)/.well-known/oauth-authorization-server\(path)")
            if other.isSuccess { reply = other }
        }
        try reply.requireSuccess(hint: "check `issuer`, or give `token_url` in its place")
        return try ServerMetadata(in: reply, of: issuer)
    }

    /// The addresses that only the gateway may call. A caller that reached one with the gateway's certificate
    /// could act as the OAuth client.
    func backChannel(of client: OAuthClient) -> [OAuthURL] {
        [usual, forCertificates].compactMap(\.self).flatMap { used($0, by: client).backChannel }
    }

    func takesOnlyPushedRequests(from client: OAuthClient) -> Bool {
        client.grant == .authorizationCode && (requiresPushedRequests || client.profile == .fapi2)
    }

    /// An endpoint for pushed requests is the gateway's only where the gateway pushes them.
    private func used(_ offered: OAuthClient.Endpoints, by client: OAuthClient) -> OAuthClient.Endpoints {
        var endpoints = offered
        if !takesOnlyPushedRequests(from: client) { endpoints.pushed = nil }
        return endpoints
    }

    /// The endpoints to use, and the identity to show there: the API call's, else the token endpoint's own.
    func approach(for client: OAuthClient, as identity: String?, caller: CallerName?, under rules: RuleTable)
        throws(Problem) -> (endpoints: OAuthClient.Endpoints, identity: String?)
    {
        func shown(at endpoints: OAuthClient.Endpoints) -> String? {
            identity ?? rules.rule(for: endpoints.token.endpoint).identity(for: caller)
        }
        var chosen = usual
        if let forCertificates, shown(at: forCertificates) != nil { chosen = forCertificates }
        chosen = self.used(chosen, by: client)
        guard case .discovered(_, let listed) = client.server else { return (chosen, shown(at: chosen)) }
        // Discovery may name any host. Each one that the gateway uses, or at which a rule would show an identity
        // for a caller, must be in `token_hosts`, so that its token path is closed to callers.
        let used = client.grant.needsLogin ? chosen.backChannel : [chosen.token]
        let exposed = [usual.token, forCertificates?.token].compactMap(\.self).filter {
            !listed.contains($0.endpoint.host) && !rules.rule(for: $0.endpoint).identityNames.isEmpty
        }
        let needed = Set((used + exposed).map(\.endpoint.host))
        guard needed.isSubset(of: listed) else {
            let names = needed.union(listed).sorted().map(\.text).joined(separator: ", ")
            throw Problem(
                "the issuer hands out tokens at a host that is not closed to callers",
                hint: "give the credential `token_hosts: [\(names)]`")
        }
        return (chosen, shown(at: chosen))
    }
}

extension String {
    fileprivate var withoutFinalSlash: Substring { dropLast(hasSuffix("/") ? 1 : 0) }
}
