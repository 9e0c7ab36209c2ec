import Support
import Upstream

/// Refuses TRACE for a request with a credential, since the response would repeat that to the caller.
final class EchoGuard: RequestStep {
    private let admission: Admission

    init(admission: Admission) { self.admission = admission }

    func run(on request: inout OutboundRequest) throws(Refusal) -> StepOutcome {
        if !request.credentials.isEmpty { try admission.refuseEcho(of: request.spellings) }
        return .done
    }
}
