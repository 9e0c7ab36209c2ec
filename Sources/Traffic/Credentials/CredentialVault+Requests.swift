import HTTP
import Journal
import Policy
import Support
import Upstream

extension CredentialVault {
    /// Fields with which some frameworks let a request name another path.
    private static let pathOverrides = ["X-Original-URL", "X-Rewrite-URL"]
    private static let methodOverrides = ["X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override"]

    /// The credential for a caller's request, once the request has proved fit to carry it.
    package func prepare(
        _ credential: Credential, for head: RequestHead, under admission: Admission,
        through upstream: Upstream
    ) async throws(Refusal) -> PreparedCredential {
        guard admission.usesTLS else {
            throw admission.unavailable(
                Problem(
                    "the request to \(admission.endpoint) would travel without TLS",
                    hint: "use https://, or set `upgrade: true` for this host"))
        }
        let methods = [head.methodName] + Self.methodOverrides.compactMap(head.fields.value(named:))
        guard !methods.contains(where: { ["TRACE", "TRACK"].contains($0.uppercased()) }) else {
            throw admission.refusal(
                .denied, .credential,
                "TRACE would show the caller the credential for \(admission.endpoint.host)",
                fix: "use another method")
        }
        do throws(Problem) {
            if try await !leadsToTokens(head, under: admission, through: upstream) {
                return try await prepare(
                    credential, identity: admission.identityName, caller: admission.destination.caller,
                    through: upstream)
            }
        } catch {
            throw admission.unavailable(error)
        }
        throw admission.refusal(
            .denied, .credential, "the request may lead to where \(admission.endpoint.host) hands out tokens",
            fix: "call the API alone; the gateway gets the token and adds it")
    }

    private func leadsToTokens(_ head: RequestHead, under admission: Admission, through upstream: Upstream)
        async throws(Problem) -> Bool
    {
        let host = admission.endpoint.host
        for client in upstream.configuration.credentials.clients(of: host) {
            let closed = try await metadata(of: client, identity: admission.identityName, through: upstream)
                .backChannel.filter { $0.endpoint.host == host }
            let path = LoosePath(head.path)
            if closed.contains(where: { path.mayLead(to: LoosePath($0.path)) })
                || Self.pathOverrides.contains(where: { head.fields.value(named: $0) != nil })
            {
                return true
            }
        }
        return false
    }
}

extension Admission {
    /// The refusal of a request that cannot have its credential.
    package func unavailable(_ problem: Problem) -> Refusal {
        refusal(
            .credentialUnavailable, .credential,
            "the credential \((rule.credential ?? "").quoted) is unavailable: \(problem.message)",
            fix: problem.hint ?? "see the gateway's log")
    }
}
