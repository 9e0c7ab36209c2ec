import HTTP
import Policy
import Support
import Upstream

/// Applies the rule's `requests`, sets its `headers`, and chooses the credentials for the steps after it.
final class RuleStep: RequestStep {
    /// What is added to a request that passes.
    private struct Grant {
        let credentials: [Credential]
        let fields: [RequestEdits.Field]
    }

    private let admission: Admission
    private let credentials: CredentialTable
    private let isTokenHost: Bool
    private let rules: RequestRules?
    /// By the position of the entry that decided, or at 0 for a rule without `requests`. An entry treats all of
    /// one caller's requests alike, so each is worked out once.
    private var grants: [Int: Grant] = [:]

    init(admission: Admission, credentials: CredentialTable, isTokenHost: Bool) {
        self.admission = admission
        self.credentials = credentials
        self.isTokenHost = isTokenHost
        rules = admission.rule.requests
    }

    func run(on request: inout OutboundRequest) throws(Refusal) -> StepOutcome {
        let grant = try grant(for: &request)
        request.credentials = grant.credentials
        for field in grant.fields { request.edits.set(field) }
        return .done
    }

    private func grant(for request: inout OutboundRequest) throws(Refusal) -> Grant {
        let position: Int? =
            if let rules { rules.soleEntry(for: request.spellings, by: admission.destination.caller) } else {
                0
            }
        if let position, let known = grants[position] { return known }
        let clearance = try admission.judge(request.spellings, isTokenHost: isTokenHost)
        let grant = Grant(
            credentials: clearance.credentials.compactMap { credentials[$0] },
            fields: clearance.headers.map {
                RequestEdits.Field(name: $0.name, value: Array($0.value.utf8), isSecret: false)
            })
        // A report names its request, so an entry that reports is judged each time.
        if let report = clearance.report {
            request.reports.append(report)
        } else if let position {
            grants[position] = grant
        }
        return grant
    }
}
