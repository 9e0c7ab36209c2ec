import Arguments
import Credentials
import EventLoop
import Installation
import KeyAgent
import Keychain
import PKI
import Policy
import Support
import Upstream

extension Option {
    fileprivate static let device = Option(
        "device", nil, "Show a code to enter on another device, and need no browser here")
    fileprivate static let tokenFile = Option(
        "token-file", "FILE",
        "Begin with this refresh token, which was issued elsewhere (- for standard input)")
    fileprivate static let noRevoke = Option("no-revoke", nil, "Delete the login without telling the server")
    fileprivate static let loginIdentity = Option(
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
        return try target.run { desk throws(Problem) in
            let receipt = try await desk.logIn(by: method, telling: Terminal.note)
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
        return try LoginTarget(invocation).run { desk throws(Problem) in
            let outcome = try await desk.logOut(revoking: !invocation.has(.noRevoke))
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

/// The credential that a command names.
private struct LoginTarget {
    let client: OAuthClient
    private let name: String
    private let identity: String?
    private let configuration: Configuration

    init(_ invocation: Invocation) throws(Problem) {
        KeychainSite.guardMemory()
        name = invocation.operands[0]
        configuration = try Configuration.load(invocation.configFile)
        guard let credential = configuration.credentials[name] else {
            let guess = name.nearest(among: configuration.credentials.names)
            throw Problem(
                "no credential is named \(name.quoted)",
                hint: guess.map { "did you mean \($0.quoted)?" }
                    ?? "define it under `credentials` in \(configuration.file)")
        }
        guard let client = credential.client, client.grant.needsLogin else {
            throw Problem(
                "the credential \(name.quoted) needs no login", at: credential.place,
                hint:
                    "a login is for `type: oauth2` with `grant: authorization_code`, `device_code` or `refresh_token`"
            )
        }
        self.client = client
        let used = configuration.identities(usedWith: credential).sorted()
        identity = invocation.value(of: .loginIdentity) ?? used.first
    }

    /// Runs `body` on an event loop. If it throws, the server or the user has said no, so the status is `no`.
    func run(_ body: @escaping (LoginManager) async throws(Problem) -> Void) throws -> ExitStatus {
        let keychain = try asProblem { try KeychainSite(configuration).service() }
        let upstream = try configuration.upstream(identities: keychain)
        let desk = LoginManager(
            name, client: client, identity: identity,
            vault: CredentialVault(keychain: keychain, logins: keychain), upstream: upstream)
        var status = ExitStatus.fine
        upstream.loop.run {
            do throws(Problem) { try await body(desk) } catch {
                Terminal.error(error)
                status = .no
            }
        }
        return status
    }
}
