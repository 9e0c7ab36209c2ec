import EventLoop
import PKI
import Policy
import Support
import Upstream

/// Logs in and out for one credential.
package struct LoginDesk {
    package enum Method {
        case browser, device
        /// A refresh token that was issued elsewhere.
        case refreshToken(String)
    }

    package struct Receipt {
        /// Who logged in, if an ID token says so.
        package let subject: String?
        package let canRenew: Bool
        package let ends: Timestamp?
    }

    package enum Farewell { case revoked, onlyDeleted, wasNotLoggedIn }

    private let client: OAuthClient
    private let identity: String?
    private let upstream: Upstream
    private let vault: CredentialVault
    private let keeper: StoredLogin

    /// `identity` is that of the API calls.
    package init(
        _ name: String, client: OAuthClient, identity: String?, vault: CredentialVault, upstream: Upstream
    ) {
        (self.client, self.identity, self.vault, self.upstream) = (client, identity, vault, upstream)
        keeper = StoredLogin(name: name, store: vault.keychain.logins, loop: upstream.loop)
    }

    /// An earlier login stays unless this one succeeds. `tell` gets the lines for the user.
    package func logIn(by method: Method, telling tell: (String) -> Void) async throws(Problem) -> Receipt {
        _ = try await keeper.read()
        let server = try await vault.server(of: client, identity: identity, caller: nil, through: upstream)
        let granted: (login: Login, subject: String?)
        do { granted = try await obtain(by: method, at: server, telling: tell) } catch { throw error.problem }
        try await keeper.change { stored in
            stored = granted.login
            return true
        }
        return Receipt(
            subject: granted.subject, canRenew: granted.login.refreshToken != nil,
            ends: granted.login.end(under: client))
    }

    /// If revocation fails the login stays, so that it can be tried again.
    package func logOut(revoking: Bool) async throws(Problem) -> Farewell {
        guard let login = try await keeper.read() else { return .wasNotLoggedIn }
        if revoking, login.isFor(client) {
            do throws(Problem) {
                if try await revokeAndDelete() { return .revoked }
            } catch {
                throw Problem(
                    "the login was not revoked, and is still stored: \(error.message)",
                    hint: "try again, or delete it regardless with --no-revoke")
            }
        }
        try await delete()
        return .onlyDeleted
    }

    private func obtain(by method: Method, at server: AuthorizationServer, telling tell: (String) -> Void)
        async throws(RetryableFailure) -> (login: Login, subject: String?)
    {
        let reply: Reply
        var (nonce, given): (String?, String?)
        switch method {
        case .browser:
            let flow = BrowserLogin(at: server)
            (reply, nonce) = (try await flow.run(telling: tell), flow.nonce)
        case .device: reply = try await DeviceLogin(server: server).run(telling: tell)
        case .refreshToken(let token): (reply, given) = (try await server.refresh(token), token)
        }
        try reply.requireSuccess()
        var subject: String?
        // Only the browser's flow is bound to bring one.
        if let issuer = server.metadata.issuer, client.scopes.contains("openid"),
            nonce != nil || reply.members["id_token"] != nil
        {
            subject = try IDToken(reply.members["id_token"], from: issuer, for: client.id, nonce: nonce)
                .subject
        }
        var login = Login(of: client, refreshToken: reply.members["refresh_token"] ?? given)
        login.keep(try AccessToken(in: reply), for: server.standing.certificate)
        return (login, subject)
    }

    /// RFC 7009. Returns false if the server has nowhere to revoke.
    private func revokeAndDelete() async throws(Problem) -> Bool {
        let server = try await vault.server(of: client, identity: identity, caller: nil, through: upstream)
        guard let url = server.endpoints.revocation else { return false }
        func revoke(_ token: String, as type: String) async throws(RetryableFailure) -> Reply {
            try await server.post([FormField("token", token), FormField("token_type_hint", type)], to: url)
        }
        do {
            try await keeper.inTurn { login throws(RetryableFailure) in
                if let token = login.refreshToken {
                    try await revoke(token, as: "refresh_token").requireSuccess()
                }
                for token in login.accessTokenTexts {
                    // A server need not be able to revoke these, and may have done so with the refresh token.
                    let reply = try await revoke(token, as: "access_token")
                    if login.refreshToken == nil { try reply.requireSuccess() }
                }
                try await RetryableFailure.wrapping(delete)
            }
        } catch {
            throw error.problem
        }
        return true
    }

    private func delete() async throws(Problem) { try await keeper.change { $0.take() != nil } }
}
