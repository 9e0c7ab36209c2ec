import EventLoop
import PKI
import Policy
import Support
import Upstream

/// Logs in and out for one credential.
package struct LoginManager {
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

    package enum LogoutOutcome { case revoked, onlyDeleted, wasNotLoggedIn }

    /// RFC 7009's `token_type_hint`.
    private enum TokenType: String {
        case refresh = "refresh_token"
        case access = "access_token"
    }

    private let client: OAuthClient
    private let identity: String?
    private let upstream: Upstream
    private let vault: CredentialVault
    private let storedLogin: StoredLogin

    /// `identity` names the client certificate that the API's calls use.
    package init(
        _ name: String, client: OAuthClient, identity: String?, vault: CredentialVault, upstream: Upstream
    ) {
        self.client = client
        self.identity = identity
        self.vault = vault
        self.upstream = upstream
        storedLogin = StoredLogin(name: name, store: vault.keychain.logins, loop: upstream.loop)
    }

    /// An earlier login stays unless this one succeeds. `tell` gets the lines for the user.
    package func logIn(by method: Method, telling tell: (String) -> Void) async throws(Problem) -> Receipt {
        // Fail before the user does anything if the stored login cannot be read.
        _ = try await storedLogin.read()
        let server = try await vault.server(of: client, identity: identity, caller: nil, through: upstream)
        let granted: (login: OAuthLogin, subject: String?)
        do { granted = try await obtain(by: method, at: server, telling: tell) } catch { throw error.problem }
        try await storedLogin.change { stored in
            stored = granted.login
            return true
        }
        return Receipt(
            subject: granted.subject, canRenew: granted.login.refreshToken != nil,
            ends: granted.login.end(under: client))
    }

    /// If revocation fails the login stays, so that it can be tried again.
    package func logOut(revoking: Bool) async throws(Problem) -> LogoutOutcome {
        guard let login = try await storedLogin.read() else { return .wasNotLoggedIn }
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
        async throws(RetryableFailure) -> (login: OAuthLogin, subject: String?)
    {
        let reply: Reply
        var nonce: String?
        var givenRefreshToken: String?
        switch method {
        case .browser:
            let flow = BrowserLogin(at: server)
            reply = try await flow.run(telling: tell)
            nonce = flow.nonce
        case .device:
            reply = try await DeviceLogin(server: server).run(telling: tell)
        case .refreshToken(let token):
            reply = try await server.refresh(token)
            givenRefreshToken = token
        }
        try reply.requireSuccess()
        var subject: String?
        // Only the browser's flow, which has a nonce, must bring an ID token.
        if let issuer = server.metadata.issuer, client.scopes.contains("openid"),
            nonce != nil || reply.members["id_token"] != nil
        {
            subject = try IDToken(reply.members["id_token"], from: issuer, for: client.id, nonce: nonce)
                .subject
        }
        var login = OAuthLogin(of: client, refreshToken: reply.members["refresh_token"] ?? givenRefreshToken)
        login.keep(try server.accessToken(in: reply), for: server.binding.certificate)
        return (login, subject)
    }

    /// RFC 7009. Returns false if the server has nowhere to revoke.
    private func revokeAndDelete() async throws(Problem) -> Bool {
        let server = try await vault.server(of: client, identity: identity, caller: nil, through: upstream)
        guard let url = server.endpoints.revocation else { return false }
        func revoke(_ token: String, as type: TokenType) async throws(RetryableFailure) -> Reply {
            try await server.post(
                [FormField("token", token), FormField("token_type_hint", type.rawValue)], to: url)
        }
        do {
            try await storedLogin.withClaim { login throws(RetryableFailure) in
                if let token = login.refreshToken {
                    try await revoke(token, as: .refresh).requireSuccess()
                }
                for token in login.accessTokenTexts {
                    // A server may be unable to revoke access tokens, or have revoked them with the refresh token.
                    let reply = try await revoke(token, as: .access)
                    if login.refreshToken == nil { try reply.requireSuccess() }
                }
                try await RetryableFailure.wrapping(delete)
            }
        } catch {
            throw error.problem
        }
        return true
    }

    private func delete() async throws(Problem) {
        try await storedLogin.change { stored in
            guard stored != nil else { return false }
            stored = nil
            return true
        }
    }
}
