import Credentials
import Policy
import Support
import Upstream

/// A route's plan, with the steps that its rule calls for, in order.
struct RequestPipeline {
    /// Chooses the steps for a route.
    typealias Recipe = (Admission, Upstream) -> [any RequestStep]

    let plan: RoutePlan
    let steps: [any RequestStep]

    /// The steps that the configuration calls for. This is the one place that puts them in order.
    static func recipe(using vault: CredentialVault) -> Recipe {
        { admission, upstream in
            let credentials = upstream.configuration.credentials
            let rule = admission.rule
            let isTokenHost = !credentials.clients(of: admission.endpoint.host).isEmpty
            let hasCredentials = !rule.credentialNames.isEmpty
            var steps: [any RequestStep] = []
            if let tracing = TraceStep(rule) { steps.append(tracing) }
            guard hasCredentials || rule.requests != nil || !rule.headers.isEmpty else { return steps }
            steps.append(RuleStep(admission: admission, credentials: credentials, isTokenHost: isTokenHost))
            if hasCredentials { steps.append(EchoGuard(admission: admission)) }
            if isTokenHost {
                steps.append(TokenPathGuard(admission: admission, vault: vault, upstream: upstream))
            }
            if hasCredentials {
                steps.append(CredentialStep(admission: admission, vault: vault, upstream: upstream))
            }
            if rule.credentialNames.contains(where: { credentials[$0]?.isSignature == true }) {
                steps.append(SigningStep(admission: admission, vault: vault, upstream: upstream))
            }
            return steps
        }
    }
}

extension [any RequestStep] {
    /// Runs the steps until one cannot finish at once, and returns what that one needs.
    func run(on request: inout OutboundRequest) throws(Refusal) -> StepOutcome {
        for step in self {
            let outcome = try step.run(on: &request)
            guard outcome == .done else { return outcome }
        }
        return .done
    }

    /// Runs the steps, waiting wherever one must. It stops early only for a step that needs the body.
    func runWaiting(on request: inout OutboundRequest) async throws(Refusal) -> StepOutcome {
        for step in self {
            switch try step.run(on: &request) {
            case .done: break
            case .mustWait: try await step.runWaiting(on: &request)
            case .needsBody(let limit): return .needsBody(limit: limit)
            }
        }
        return .done
    }

    /// Returns whether any step had something to redo.
    func refresh(_ request: inout OutboundRequest) async throws(Refusal) -> Bool {
        var hasRedone = false
        for step in self where try await step.refresh(&request) { hasRedone = true }
        return hasRedone
    }
}
