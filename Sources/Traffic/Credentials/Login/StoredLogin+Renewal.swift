import EventLoop
import Support

extension StoredLogin {
    /// An access token other than `outdated`: one that another process has stored, or else a new one.
    /// `whileUnsaved` hears each failure to store a new refresh token, which is tried until it succeeds.
    func accessToken(
        from server: AuthorizationServer, replacing outdated: AccessToken?, whileUnsaved: (Problem) -> Void
    ) async throws(RetryableFailure) -> AccessToken {
        func usable(in login: Login?) -> AccessToken? {
            guard let login, login.isFor(server.client),
                let token = login.accessToken(for: server.standing.certificate)
            else { return nil }
            return token != outdated && Timestamp.now < token.expires ? token : nil
        }
        let stored = try await RetryableFailure.wrapping { () throws(Problem) in try await read() }
        if let token = usable(in: stored) { return token }
        return try await inTurn { login throws(RetryableFailure) in
            if let token = usable(in: login) { return token }
            return try await renew(login, at: server, whileUnsaved: whileUnsaved)
        }
    }

    private func renew(_ login: Login, at server: AuthorizationServer, whileUnsaved: (Problem) -> Void)
        async throws(RetryableFailure) -> AccessToken
    {
        guard login.isFor(server.client), let refreshToken = login.refreshToken else {
            throw RetryableFailure(
                .needsLogin("the login has no refresh token with which to get an access token", to: name))
        }
        let reply = try await server.refresh(refreshToken)
        try reply.requireSuccess(
            hint: reply.members["error"] == "invalid_grant" ? "run `pingate login \(name)`" : nil)
        // The old refresh token may be spent even if the rest of the answer is of no use.
        let token = try? AccessToken(in: reply)
        let isKept = await save(whileUnsaved: whileUnsaved) { stored in
            guard stored?.id == login.id else { return false }
            stored?.refreshToken = reply.members["refresh_token"] ?? refreshToken
            if let token { stored?.keep(token, for: server.standing.certificate) }
            stored?.claim = nil
            return true
        }
        guard isKept else {
            throw RetryableFailure("the login ended while it was being renewed", hint: "try again")
        }
        return try AccessToken(in: reply)
    }

    private func save(whileUnsaved: (Problem) -> Void, _ edit: (inout Login?) -> Bool) async -> Bool {
        while true {
            do { return try await change(edit) } catch {
                whileUnsaved(
                    Problem("the new refresh token is not stored yet: \(error.message)", hint: error.hint))
                await loop.sleep(.milliseconds(250))
            }
        }
    }
}
