import Credentials
import Support
import Upstream

/// On a host that serves OAuth endpoints beside something else, refuses the requests that may reach them.
final class TokenPathGuard: RequestStep {
    private let admission: Admission
    private let vault: CredentialVault
    private let upstream: Upstream

    init(admission: Admission, vault: CredentialVault, upstream: Upstream) {
        self.admission = admission
        self.vault = vault
        self.upstream = upstream
    }

    /// The endpoints may have to be discovered first.
    func run(on request: inout OutboundRequest) throws(Refusal) -> StepOutcome { .mustWait }

    func runWaiting(on request: inout OutboundRequest) async throws(Refusal) {
        for credential in request.credentials { try admission.requireTLS(for: credential) }
        let tokenPaths: [String]
        do { tokenPaths = try await vault.tokenPaths(under: admission, through: upstream) } catch {
            if let credential = request.credentials.first {
                throw admission.unavailable(credential, because: error)
            }
            throw admission.refusal(
                .credentialUnavailable, .requests,
                "the host's token endpoints cannot be found: \(error.message)",
                fix: error.hint ?? "see the gateway's log")
        }
        try admission.refuse(request.spellings, ifItMayReach: tokenPaths)
    }
}
