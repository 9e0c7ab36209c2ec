import Addresses
import EventLoop
import Journal
import PKI
import Support
import Trust

extension Upstream {
    /// Runs the evaluator off the loop, fetching whatever it asks for.
    func judge(_ served: Evidence, for admission: Admission) async -> Result<TrustProof, Distrust> {
        var evidence = served
        let (host, requirements) = (admission.endpoint.host, admission.requirements)
        for _ in 0...Fetch.limit {
            let verdict = await WorkerPool.computing.run { [evidence] in
                evaluate(evidence, for: host, against: requirements, at: .now)
            }
            switch verdict {
            case .needs(let fetches):
                evidence.fetched.merge(await fetchAll(fetches)) { $1 }
            case .trusted(let proof):
                if proof.reports.contains(where: { $0.kind == .revocationUnknown }) { doubt(evidence) }
                return .success(proof)
            case .refused(let distrust):
                if [.revocationUnknown, .untrustedRoot].contains(distrust.finding.kind) { doubt(evidence) }
                return .failure(distrust)
            }
        }
        let finding = Finding(
            kind: .invalidChain, detail: "Judging the chain took more than \(Fetch.limit) rounds of fetches.",
            fix: "ask the origin's operator to send a complete chain")
        return .failure(Distrust(finding: finding))
    }

    /// What was fetched did not help, so it is not kept for as long as it claims to be good.
    private func doubt(_ evidence: Evidence) { services.fetches.expireSoon(Array(evidence.fetched.keys)) }

    /// Puts the sighting and any reports in the journal, and turns distrust into a refusal.
    func conclude(
        _ verdict: Result<TrustProof, Distrust>, on evidence: Evidence, at address: SocketAddress?,
        for admission: Admission, client: SocketAddress?
    ) throws(Refusal) -> TrustProof {
        switch verdict {
        case .failure(let distrust):
            let finding = distrust.finding
            services.journal?.saw(
                Sighting(
                    endpoint: admission.endpoint, chain: evidence.chain, path: [], refusal: finding.kind,
                    missedReportOnlyPins: false))
            throw .violation(
                admission.violation(for: finding, action: .blocked, in: evidence, at: address),
                fix: finding.fix)
        case .success(let proof):
            services.journal?.saw(
                Sighting(
                    endpoint: admission.endpoint, chain: evidence.chain, path: proof.path, refusal: nil,
                    missedReportOnlyPins: proof.reports.contains { $0.kind == .pinMismatch }))
            for finding in proof.reports {
                var violation = admission.violation(
                    for: finding, action: .reported, in: evidence, at: address)
                violation.client = client
                _ = services.journal?.record(violation)
            }
            return proof
        }
    }

    /// Throws if the rules now in force would refuse a connection that is in use.
    package func review(_ connection: OriginConnection, for destination: Destination) async throws(Refusal) {
        let admission = try Admission(destination, under: configuration.rules)
        let address = connection.address
        if let refusal = addressGuard.objection(to: address, for: admission) { throw refusal }
        guard case .verified(_, let evidence, _) = connection.clearance else {
            guard admission.usesTLS, !admission.rule.transport.allowsCleartext else { return }
            throw admission.refusal(
                .cleartext, .cleartext,
                "the stream to \(admission.endpoint) is in cleartext, which is no longer allowed",
                fix: "send the request again; it will be upgraded", at: address)
        }
        if let refusal = connection.negotiated.flatMap({ admission.shortfall(of: $0, at: address) }) {
            throw refusal
        }
        guard admission.requirements != connection.plan.pool.route.requirements,
            case .failure(let distrust) = await judge(evidence, for: admission)
        else { return }
        _ = try conclude(.failure(distrust), on: evidence, at: address, for: admission, client: nil)
    }
}
