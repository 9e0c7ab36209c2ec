import HTTP
import Policy
import Telemetry
import Upstream

/// Applies the rule's `traceparent`. It comes first, so that a signature covers the header as it leaves.
final class TraceStep: RequestStep {
    private let sharing: Rule.TraceSharing

    /// Nil for a rule that passes the caller's header on, which takes no step.
    init?(_ rule: Rule) {
        sharing = rule[RuleKeys.traceparent]
        if sharing == .pass { return nil }
    }

    func run(on request: inout OutboundRequest) throws(Refusal) -> StepOutcome {
        if sharing == .remove {
            request.edits.remove("traceparent")
            request.edits.remove("tracestate")
        } else if let trace = request.trace, let header = trace.traceparent {
            request.edits.set(
                RequestEdits.Field(name: "traceparent", value: Array(header.utf8), isSecret: false))
            // A state that came without a valid parent belongs to some other trace.
            if trace.parent == nil { request.edits.remove("tracestate") }
        }
        return .done
    }
}
