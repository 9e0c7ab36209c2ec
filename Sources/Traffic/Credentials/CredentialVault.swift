// Credentials adds API keys, passwords and OAuth tokens to requests, so that callers never hold them.
//
// `CredentialVault` turns a configured `Credential` into a `PreparedCredential` for one request. It reads
// secrets through `KeychainCache`, and keeps each token in a `TokenCache`, fetched from an
// `AuthorizationServer`. `Renewable` lets all event loops share one fetch. `LoginManager` serves
// `pingate login` and `logout`, and `Redactor` masks secrets that a response repeats.
//
// A signature credential becomes a `RequestSigner` instead, in which a `SigningScheme` signs each
// `SignableRequest` with a `SigningKey`.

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

/// The secrets and tokens in use, shared by every event loop.
package final class CredentialVault: Sendable {
    /// Each identity has a token of its own, because a server may bind a token to the certificate.
    private struct TokenKey: Hashable {
        let credential: String
        let identity: String?
    }

    private static let discoveryInterval = Duration.hours(1)

    let keychain: KeychainCache
    private let discoveries = Renewables<OAuthURL, ServerMetadata>()
    private let tokens = Guarded<[TokenKey: TokenCache]>([:])
    /// How many logins are being renewed at this moment.
    private let loginRenewals = Atomic(0)

    package init(keychain: any IdentitySource, logins: any LoginStore) {
        self.keychain = KeychainCache(keychain, logins: logins)
    }

    /// The header for one request. `identity` names the client certificate on the request's connection.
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
            let pair =
                if let user {
                    "\(user):\(secret)"
                } else if secret.contains(":") {
                    secret
                } else {
                    // Some APIs take a key as the user name, with an empty password.
                    "\(secret):"
                }
            return PreparedCredential(credential, pair.utf8.base64, madeFrom: [secret])
        case .oauth(let client):
            let server = try await server(of: client, identity: identity, caller: caller, through: upstream)
            let cache = try await cache(for: credential.name, at: server)
            let token = try await cache.token.value(on: upstream.loop) { outdated throws(RetryableFailure) in
                try await self.fetch(credential.name, from: server, replacing: outdated, for: cache)
                    .perishable
            }
            return PreparedCredential(credential, token.text, cache: cache)
        case .signature:
            throw Problem("a signature is no header of its own, and needs the whole request")
        }
    }

    /// Drops the cached keychain items. A token stays in use unless its `TokenBinding` has changed.
    package func keychainChanged() { keychain.forget() }

    /// Takes a reloaded configuration: drops what it no longer names, and retries at once whatever failed.
    package func apply(_ credentials: CredentialTable) {
        keychain.forget()
        let servers = credentials.all.compactMap(\.client?.server)
        discoveries.keep { issuer in
            servers.contains { if case .discovered(issuer, _) = $0 { true } else { false } }
        }
        tokens.withLock { tokens in
            tokens = tokens.filter { key, cache in credentials[key.credential]?.client == cache.binding.client
            }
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

    /// The credential's token cache. A new, empty one replaces it if its binding or login has changed.
    private func cache(for name: String, at server: AuthorizationServer) async throws(Problem) -> TokenCache {
        let loginID = server.client.grant.needsLogin ? try await validLogin(named: name, at: server).id : nil
        let key = TokenKey(credential: name, identity: server.identityName)
        let binding = server.binding
        return tokens.withLock { tokens in
            if let known = tokens[key], known.binding == binding, known.loginID == loginID { return known }
            let made = TokenCache(binding: binding, loginID: loginID)
            tokens[key] = made
            return made
        }
    }

    private func validLogin(named name: String, at server: AuthorizationServer) async throws(Problem)
        -> OAuthLogin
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
                if server.client.grant.needsLogin {
                    try await renewLogin(name, at: server, replacing: outdated, for: cache)
                } else {
                    try await server.tokenWithoutLogin()
                }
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
            .accessToken(from: server, replacing: outdated, whileUnsaved: cache.token.failWaiters)
    }
}
