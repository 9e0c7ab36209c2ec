import Journal
import Policy
import Support
import Upstream

extension CredentialVault {
    /// The paths on a request's host at which tokens are handed out.
    package func tokenPaths(under admission: Admission, through upstream: Upstream) async throws(Problem)
        -> [String]
    {
        let host = admission.endpoint.host
        var paths: [String] = []
        for client in upstream.configuration.credentials.clients(of: host) {
            let server = try await metadata(of: client, identity: admission.identityName, through: upstream)
            paths += server.backChannel(of: client).filter { $0.endpoint.host == host }.map(\.path)
        }
        return paths
    }
}

extension Admission {
    /// The refusal of a request that cannot have its credential.
    package func unavailable(_ credential: Credential, because problem: Problem) -> Refusal {
        refusal(
            .credentialUnavailable, .credential,
            "the credential \(credential.name.quoted) is unavailable: \(problem.message)",
            fix: problem.hint ?? "see the gateway's log")
    }

    /// The refusal of a request that could not be signed.
    package func unsigned(by credential: Credential, because failure: SigningFailure) -> Refusal {
        guard case .badRequest(let problem) = failure else {
            return unavailable(credential, because: failure.problem)
        }
        let fix = problem.hint.map { "; \($0)" } ?? ""
        return .fault(
            .badRequest, detail: "\(credential.name.quoted) cannot sign it: \(problem.message)\(fix)")
    }

    package func requireTLS(for credential: Credential) throws(Refusal) {
        guard !usesTLS else { return }
        throw unavailable(
            credential,
            because: Problem(
                "the request to \(endpoint) would travel without TLS",
                hint: "use https://, or set `upgrade: true` for this host"))
    }

    /// The refusal of a credential for a connection that passed only because its pins are report-only.
    package func withholding(_ credential: Credential) -> Refusal {
        unavailable(
            credential,
            because: Problem(
                "the connection to \(endpoint) misses its report-only pins",
                hint: "add the host's key to its pins; `pingate probe \(endpoint)` shows it"))
    }
}
