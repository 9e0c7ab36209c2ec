import EventLoop
import Glibc
import Journal
import KeySource
import PKI
import Policy
import Support
import Synchronization
import Telemetry
import Upstream

/// A credential, ready to go into one request.
package struct PreparedCredential: Sendable {
    package let field: (name: String, value: [UInt8])
    /// What to mask in the response. Empty unless the credential asks for that.
    package let redactions: [String]
    private let issued: (token: String, cache: TokenCache)?

    fileprivate init(
        _ credential: Credential, _ text: String, madeFrom parts: [String] = [], cache: TokenCache? = nil
    ) {
        field = (credential.header, Array((credential.prefix + text).trimmed.utf8))
        redactions = credential.redacts ? [text] + parts : []
        issued = cache.map { (text, $0) }
    }

    /// Whether a 401 can be mended with a new one.
    package var isRenewable: Bool { issued != nil }

    /// After a 401. Returns whether the next request will carry something else.
    package func replace() -> Bool { issued.map { $0.cache.replace($0.token) } ?? false }

    package func noteAcceptance() { issued?.cache.noteAcceptance() }
}

/// The secrets and tokens in use, shared by every loop.
package final class CredentialVault: Sendable {
    private struct Holder: Hashable {
        let credential: String
        let identity: String?
    }

    private static let discoveryInterval = Duration.hours(1)

    let keychain: KeychainCache
    private let discoveries = Renewables<OAuthURL, ServerMetadata>()
    private let tokens = Guarded<[Holder: TokenCache]>([:])
    private let loginRenewals = Atomic(0)

    package init(keychain: any IdentitySource, logins: any LoginStore) {
        self.keychain = KeychainCache(keychain, logins: logins)
    }

    /// `identity` is the one that the request's connection shows.
    package func prepare(
        _ credential: Credential, identity: String?, caller: CallerName?, through upstream: Upstream
    )
        async throws(Problem) -> PreparedCredential
    {
        switch credential.source {
        case .secret(let name):
            return PreparedCredential(credential, try await keychain.secret(named: name, on: upstream.loop))
        case .basic(let user, let name):
            let secret = try await keychain.secret(named: name, on: upstream.loop)
            let pair = user.map { "\($0):\(secret)" } ?? (secret.contains(":") ? secret : secret + ":")
            return PreparedCredential(credential, pair.utf8.base64, madeFrom: [secret])
        case .oauth(let client):
            let server = try await server(of: client, identity: identity, caller: caller, through: upstream)
            let cache = try await cache(for: credential.name, at: server)
            let token = try await cache.token.value(on: upstream.loop) { outdated throws(RetryableFailure) in
                try await self.fetch(credential.name, from: server, replacing: outdated, for: cache)
                    .perishable
            }
            return PreparedCredential(credential, token.text, cache: cache)
        }
    }

    /// Tokens stay in use, unless what they were issued for has changed.
    package func keychainChanged() { keychain.forget() }

    /// After a reload, which may have mended whatever failed.
    package func apply(_ credentials: CredentialTable) {
        keychain.forget()
        let servers = credentials.all.compactMap(\.client?.server)
        discoveries.keep { issuer in
            servers.contains { if case .discovered(issuer, _) = $0 { true } else { false } }
        }
        tokens.withLock { tokens in
            tokens = tokens.filter { credentials[$0.key.credential]?.client == $0.value.standing.client }
            for cache in tokens.values { cache.token.tryAgainAtOnce() }
        }
    }

    /// Blocks while a new refresh token may be on its way to the keychain.
    package func finishRenewals(by deadline: ContinuousClock.Instant) {
        while loginRenewals.load(ordering: .acquiring) > 0, ContinuousClock.now < deadline { usleep(10_000) }
    }

    func metadata(of client: OAuthClient, identity: String?, through upstream: Upstream) async throws(Problem)
        -> ServerMetadata
    {
        switch client.server {
        case .stated(let endpoints, let issuer): ServerMetadata(endpoints, issuer: issuer)
        case .discovered(let issuer, _):
            try await discoveries[issuer].value(on: upstream.loop) { _ throws(RetryableFailure) in
                Perishable(
                    value: try await .discover(issuer, as: identity, through: upstream),
                    renewAt: .now + Self.discoveryInterval)
            }
        }
    }

    func server(of client: OAuthClient, identity: String?, caller: CallerName?, through upstream: Upstream)
        async throws(Problem) -> AuthorizationServer
    {
        try await AuthorizationServer(
            metadata(of: client, identity: identity, through: upstream), of: client, identity: identity,
            caller: caller, keychain: keychain, upstream: upstream)
    }

    private func cache(for name: String, at server: AuthorizationServer) async throws(Problem) -> TokenCache {
        let loginID = server.client.grant.needsLogin ? try await validLogin(named: name, at: server).id : nil
        let (holder, standing) = (Holder(credential: name, identity: server.identityName), server.standing)
        return tokens.withLock { tokens in
            if let known = tokens[holder], known.standing == standing, known.loginID == loginID {
                return known
            }
            let made = TokenCache(standing: standing, loginID: loginID)
            tokens[holder] = made
            return made
        }
    }

    private func validLogin(named name: String, at server: AuthorizationServer) async throws(Problem) -> Login
    {
        guard let login = try await keychain.login(named: name, on: server.upstream.loop) else {
            throw .needsLogin("nobody is logged in", to: name)
        }
        guard login.isFor(server.client) else {
            throw .needsLogin("the login was made for another client or server", to: name)
        }
        if let end = login.end(under: server.client), end <= .now {
            throw .needsLogin("the login reached its maximum age at \(end)", to: name)
        }
        return login
    }

    private func fetch(
        _ name: String, from server: AuthorizationServer, replacing outdated: AccessToken?,
        for cache: TokenCache
    ) async throws(RetryableFailure) -> AccessToken {
        do throws(RetryableFailure) {
            let token =
                cache.loginID == nil
                ? try await server.clientCredentialsToken()
                : try await renewLogin(name, at: server, replacing: outdated, for: cache)
            let expires = token.expires == .distantFuture ? nil : token.expires
            ServerLog.write(
                .tokenRenewed, ["credential": name, "identity": server.identityName, "expires": expires])
            return token
        } catch {
            ServerLog.write(
                .tokenFailed, level: .warning,
                [
                    "credential": name, "identity": server.identityName,
                    "detail": error.problem.message.asSentence, "hint": error.problem.hint,
                ])
            throw error
        }
    }

    private func renewLogin(
        _ name: String, at server: AuthorizationServer, replacing outdated: AccessToken?,
        for cache: TokenCache
    ) async throws(RetryableFailure) -> AccessToken {
        loginRenewals.add(1, ordering: .releasing)
        defer { loginRenewals.subtract(1, ordering: .releasing) }
        return try await StoredLogin(name: name, store: keychain.logins, loop: server.upstream.loop)
            .accessToken(from: server, replacing: outdated, whileUnsaved: cache.token.turnAwayWaiting)
    }
}
