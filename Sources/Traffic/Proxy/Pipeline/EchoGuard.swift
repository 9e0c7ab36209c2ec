import HTTP
import Support
import Upstream

/// Refuses the methods whose response repeats the request, and so would show the caller its credential.
struct EchoGuard: RequestStep {
    /// Fields with which some frameworks let a request name another method.
    private static let methodOverrides = ["X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override"]

    let admission: Admission

    func run(on request: inout OutboundRequest) throws(Refusal) -> StepOutcome {
        let methods =
            [request.head.methodName] + Self.methodOverrides.compactMap(request.head.fields.value(named:))
        guard methods.contains(where: { ["TRACE", "TRACK"].contains($0.uppercased()) }) else { return .done }
        throw admission.refusal(
            .denied, .credential, "TRACE would show the caller the credential for \(admission.endpoint.host)",
            fix: "use another method")
    }
}
