import Arguments
import Credentials
import Keychain
import Policy
import Support

extension Option {
    fileprivate static let device = Option(
        "device", nil, "Show a code to enter on another device, and need no browser here")
    fileprivate static let tokenFile = Option(
        "token-file", "FILE",
        "Begin with this refresh token, which was issued elsewhere (- for standard input)")
    fileprivate static let noRevoke = Option("no-revoke", nil, "Delete the login without telling the server")
    static let loginIdentity = Option(
        "identity", "NAME", "The identity to show the server (default: that of the credential's API calls)")
}

extension Command {
    static let login = Command(
        "login", summary: "Log in to an OAuth server, and keep the tokens for a credential",
        operands: ["NAME"],
        options: [.device, .tokenFile, .loginIdentity, .json], example: "pingate login bank --device"
    ) { invocation in
        let name = invocation.operands[0]
        let target = try LoginTarget(invocation)
        let method = try invocation.loginMethod(for: target.client)
        return try target.run { manager throws(Problem) in
            let receipt = try await manager.logIn(by: method, telling: Terminal.note)
            if !receipt.canRenew {
                Terminal.warning(
                    "the server gave no refresh token, so the login ends with its access token",
                    hint: "many servers give one for the scope offline_access")
            }
            let who = receipt.subject.map { " as \($0)" } ?? ""
            let until = receipt.ends.map { ", until \($0)" } ?? ""
            invocation.report(
                "logged in to \(name)\(who)\(until)",
                [
                    "credential": name, "subject": receipt.subject, "renewable": receipt.canRenew,
                    "ends": receipt.ends,
                ])
        }
    }

    static let logout = Command(
        "logout", summary: "Revoke a credential's login, and delete its tokens", operands: ["NAME"],
        options: [.noRevoke, .loginIdentity, .json], example: "pingate logout bank"
    ) { invocation in
        let name = invocation.operands[0]
        return try LoginTarget(invocation).run { manager throws(Problem) in
            let outcome = try await manager.logOut(revoking: !invocation.has(.noRevoke))
            guard outcome != .wasNotLoggedIn else { throw Problem("nobody is logged in to \(name)") }
            let isRevoked = outcome == .revoked
            let fate = isRevoked ? "revoked and deleted" : "deleted, but not revoked"
            invocation.report(
                "logged out of \(name); the tokens are \(fate)", ["credential": name, "revoked": isRevoked])
        }
    }
}

extension Invocation {
    /// The way that the options choose, or else the way of the credential's grant.
    fileprivate func loginMethod(for client: OAuthClient) throws(Problem) -> LoginManager.Method {
        if has(.device), has(.tokenFile) {
            throw Problem("--device and --token-file are two ways to log in", hint: "choose one")
        }
        if has(.device) { return .device }
        if has(.tokenFile) || client.grant == .refreshToken { return .refreshToken(try refreshToken()) }
        return client.grant == .deviceCode ? .device : .browser
    }

    private func refreshToken() throws(Problem) -> String {
        let bytes = try secret("refresh token", in: .tokenFile).exposed
        guard let text = String(validating: bytes, as: UTF8.self)?.trimmed, !text.isEmpty,
            text.printable == text
        else { throw Problem("the refresh token is not one line of text", hint: "give the token alone") }
        return text
    }
}
