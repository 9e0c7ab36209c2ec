import Credentials
import HTTP
import Support
import Upstream

/// On a host that serves both an API and its OAuth endpoints, refuses the requests that may reach the latter.
struct TokenPathGuard: RequestStep {
    /// Fields with which some frameworks let a request name another path.
    private static let pathOverrides = ["X-Original-URL", "X-Rewrite-URL"]

    let admission: Admission
    let vault: CredentialVault
    let upstream: Upstream

    /// The endpoints may have to be discovered first.
    func run(on request: inout OutboundRequest) throws(Refusal) -> StepOutcome { .mustWait }

    func runWaiting(on request: inout OutboundRequest) async throws(Refusal) {
        try admission.requireTLSForCredential()
        let tokenPaths: [String]
        do { tokenPaths = try await vault.tokenPaths(under: admission, through: upstream) } catch {
            throw admission.unavailable(error)
        }
        let path = LoosePath(request.head.path)
        let namesAnotherPath = Self.pathOverrides.contains { request.head.fields.value(named: $0) != nil }
        guard namesAnotherPath || tokenPaths.contains(where: { path.mayLead(to: LoosePath($0)) }) else {
            return
        }
        throw admission.refusal(
            .denied, .credential, "the request may lead to where \(admission.endpoint.host) hands out tokens",
            fix: "call the API alone; the gateway gets the token and adds it")
    }
}
