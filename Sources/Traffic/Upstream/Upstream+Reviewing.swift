import Addresses
import HTTP
import Journal
import Policy
import Support
import Trust

extension Upstream {
    /// What to put in the journal for going there, if its rule has `action: report`.
    package func report(forGoingTo destination: Destination) -> Violation? {
        (knownPlan(for: destination)?.admission ?? (try? Admission(destination, under: configuration)))?
            .report
    }

    /// Throws if the rules now in force would refuse a connection that is in use, or the request on it.
    package func review(_ link: OriginLink, for destination: Destination, carrying request: RequestHead?)
        async throws(Refusal)
    {
        let admission = try Admission(destination, under: configuration)
        if let request, admission.rule.requests != nil {
            let isTokenHost = !configuration.credentials.clients(of: admission.endpoint.host).isEmpty
            _ = try admission.judge(RequestSpellings(request), isTokenHost: isTokenHost)
        }
        let address = link.address
        if let refusal = address.flatMap({ addressGuard.objection(to: $0, for: admission) }) { throw refusal }
        let hasNewRequirements = admission.requirements != link.plan.pool.route.requirements
        switch link.clearance {
        case .cleartext:
            guard admission.usesTLS, !admission.rule.transport.allowsCleartext else { return }
            throw admission.refusal(
                .cleartext, .cleartext,
                "the stream to \(admission.endpoint) is in cleartext, which is no longer allowed",
                fix: "send the request again; it will be upgraded", at: address)
        case .passedThrough:
            if let refusal = link.overheardVersion.flatMap({ admission.shortfall(of: $0, at: address) }) {
                throw refusal
            }
            guard hasNewRequirements, admission.rule.pins != nil else { return }
            let connector = OriginConnector(admission, for: .gateway, through: self)
            connector.beginAttempt(at: link.target, isLast: true)
            try await connector.inspect(at: address.map { [$0] })
        case .verified(let verification):
            let evidence = verification.evidence
            if let refusal = link.negotiated.flatMap({ admission.shortfall(of: $0, at: address) }) {
                throw refusal
            }
            guard hasNewRequirements, case .failure(let distrust) = await judge(evidence, for: admission)
            else { return }
            _ = try conclude(.failure(distrust), on: evidence, at: address, for: admission, askedBy: .gateway)
        }
    }
}
