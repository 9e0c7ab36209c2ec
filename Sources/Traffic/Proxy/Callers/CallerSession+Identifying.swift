import Addresses
import Cluster
import Journal
import Policy
import Support
import Upstream

/// Who is calling.
extension CallerSession {
    /// Nil when no callers are configured. Whoever sends a password or a token is judged by it, and never falls
    /// back to being known by its network.
    func identify(_ login: CallerLogin?, going endpoint: Endpoint?) async throws(Refusal) -> Caller? {
        let callers = worker.upstream.configuration.callers
        if callers.isEmpty { return nil }
        let named = login?.user.flatMap { callers[CallerName($0)] }
        if let token = login?.token, callers.hasServiceAccounts, named?.passwords.isEmpty ?? true {
            return try await caller(bearing: token, among: callers, going: endpoint)
        }
        guard let login, login.user != nil else { return try unnamedCaller(among: callers, going: endpoint) }
        guard let named, try await isPassword(in: login, of: named, going: endpoint), fits(named) else {
            // The name is not repeated: it may be a password in the wrong place.
            throw refusal(
                .callerUnknown, "the name and password from \(client.ip) fit none of the gateway's callers",
                going: endpoint, fix: "check both, and any `networks` or `certificate` of that caller")
        }
        return named
    }

    private func fits(_ caller: Caller) -> Bool { caller.fits(client.ip, certificateNames: certificateNames) }

    private func unnamedCaller(among callers: CallerTable, going endpoint: Endpoint?) throws(Refusal)
        -> Caller
    {
        if let caller = callers.caller(at: client.ip, certificateNames: certificateNames).flatMap({
            callers[$0]
        }) {
            return caller
        }
        let shown = certificateNames.first.map { ", with a certificate for \($0.quoted)," } ?? ""
        let byToken = callers.hasServiceAccounts ? "go through `pingate sidecar`, " : ""
        throw refusal(
            .callerUnknown, "\(client.ip)\(shown) is not one of the gateway's callers", going: endpoint,
            fix: byToken
                + "send a caller's name and password, or add its network or certificate under `callers`")
    }

    /// An item that is missing is passed over while another is there, since a rotation ends by deleting one.
    private func isPassword(in login: CallerLogin, of caller: Caller, going endpoint: Endpoint?)
        async throws(Refusal)
        -> Bool
    {
        var failures: [Problem] = []
        for item in caller.passwords {
            do {
                if login.matches(try await worker.upstream.passwords.password(named: item)) { return true }
            } catch {
                failures.append(error)
            }
        }
        guard let failure = failures.first, failures.count == caller.passwords.count else { return false }
        throw refusal(
            .credentialUnavailable, "the caller's password cannot be checked: \(failure.message)",
            going: endpoint, fix: "store it with `pingate keychain set \(caller.passwords[0])`")
    }

    private func caller(
        bearing token: CallerLogin.Token, among callers: CallerTable, going endpoint: Endpoint?
    )
        async throws(Refusal) -> Caller
    {
        let account = try await account(of: token, going: endpoint)
        guard let caller = callers.caller(runningAs: account) else {
            throw refusal(
                .callerUnknown, "the service account \(account) is not one of the gateway's callers",
                going: endpoint,
                fix: "if it should be, add {service_account: \(account)} under `callers`")
        }
        guard fits(caller) else {
            throw refusal(
                .callerUnknown,
                "the service account \(account) is not a caller from \(client.ip) on this connection",
                going: endpoint, fix: "check the `networks` and `certificate` of its caller")
        }
        return caller
    }

    private func account(of token: CallerLogin.Token, going endpoint: Endpoint?) async throws(Refusal)
        -> ServiceAccount
    {
        guard isEncrypted else {
            throw refusal(
                .callerUnknown,
                "the token from \(client.ip) came without TLS, where others could have read it",
                going: endpoint, fix: "send it to a listener with `tls`, as `pingate sidecar` does")
        }
        do {
            return try await worker.tokens.account(of: token.text, at: token.presented, on: worker.loop)
        } catch {
            switch error {
            case .refused(let why):
                throw refusal(.callerUnknown, "the token \(why.detail)", going: endpoint, fix: why.fix)
            case .noKeys(let problem):
                var violation = violation(
                    .credentialUnavailable,
                    "no token can be checked, because the gateway lacks the cluster's keys", going: endpoint)
                violation.fix = [problem.description, problem.hint].compactMap(\.self).joined(separator: "; ")
                violation.fixForCaller = "ask the gateway's operator; the violation's record has the cause"
                throw .violation(violation)
            }
        }
    }

    private func refusal(_ kind: ViolationKind, _ detail: String, going endpoint: Endpoint?, fix: String)
        -> Refusal
    {
        var violation = violation(kind, detail, going: endpoint)
        violation.fix = fix
        return .violation(violation)
    }

    private func violation(_ kind: ViolationKind, _ detail: String, going endpoint: Endpoint?) -> Violation {
        var violation = Violation(kind: kind, action: .blocked, detail: detail.asSentence)
        violation.host = endpoint?.host
        violation.port = endpoint?.port
        return violation
    }
}
