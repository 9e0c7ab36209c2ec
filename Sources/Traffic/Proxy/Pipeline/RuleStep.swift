import HTTP
import Policy
import Support
import Upstream

/// Applies the rule's `requests`, sets its `headers`, and chooses the credentials for the steps after it.
struct RuleStep: RequestStep {
    let admission: Admission
    let credentials: CredentialTable
    let isTokenHost: Bool

    func run(on request: inout OutboundRequest) throws(Refusal) -> StepOutcome {
        let clearance = try admission.judge(request.spellings, isTokenHost: isTokenHost)
        request.report = clearance.report
        request.credentials = clearance.credentials.compactMap { credentials[$0] }
        for header in clearance.headers {
            request.edits.set(
                RequestEdits.Field(name: header.name, value: Array(header.value.utf8), isSecret: false))
        }
        return .done
    }
}
