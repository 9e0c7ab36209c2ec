import EventLoop
import Support

extension StoredLogin {
    /// An access token other than `outdated`: one that another process has stored, or else a new one.
    /// Storing a new refresh token is retried until it succeeds, and `whileUnsaved` is told of each failure.
    func accessToken(
        from server: AuthorizationServer, replacing outdated: AccessToken?, whileUnsaved: (Problem) -> Void
    ) async throws(RetryableFailure) -> AccessToken {
        func usable(in login: OAuthLogin?) -> AccessToken? {
            guard let login, login.isFor(server.client),
                let token = login.accessToken(for: server.binding.certificate)
            else { return nil }
            return token != outdated && Timestamp.now < token.expires ? token : nil
        }
        let stored = try await RetryableFailure.wrapping { () throws(Problem) in try await read() }
        if let token = usable(in: stored) { return token }
        return try await withClaim { login throws(RetryableFailure) in
            if let token = usable(in: login) { return token }
            return try await renew(login, at: server, whileUnsaved: whileUnsaved)
        }
    }

    private func renew(_ login: OAuthLogin, at server: AuthorizationServer, whileUnsaved: (Problem) -> Void)
        async throws(RetryableFailure) -> AccessToken
    {
        guard login.isFor(server.client), let refreshToken = login.refreshToken else {
            throw RetryableFailure(
                .needsLogin("the login has no refresh token with which to get an access token", to: name))
        }
        let reply = try await server.refresh(refreshToken)
        try reply.requireSuccess(
            hint: reply.error == .invalidGrant ? "run `pingate login \(name)`" : nil)
        // The old refresh token may be spent, so save the new one even if the access token is unusable.
        let token = try? server.accessToken(in: reply)
        let isKept = await save(whileUnsaved: whileUnsaved) { stored in
            guard stored?.id == login.id else { return false }
            stored?.refreshToken = reply.members["refresh_token"] ?? refreshToken
            if let token { stored?.keep(token, for: server.binding.certificate) }
            stored?.claim = nil
            return true
        }
        guard isKept else {
            throw RetryableFailure("the login ended while it was being renewed", hint: "try again")
        }
        return try server.accessToken(in: reply)
    }

    private func save(whileUnsaved: (Problem) -> Void, _ edit: (inout OAuthLogin?) -> Bool) async -> Bool {
        while true {
            do { return try await change(edit) } catch {
                whileUnsaved(
                    Problem("the new refresh token is not stored yet: \(error.message)", hint: error.hint))
                await loop.sleep(.milliseconds(250))
            }
        }
    }
}
