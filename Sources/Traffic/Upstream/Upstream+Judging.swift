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
        evidence.knownRevocations = services.standings.revocations
        let host = admission.endpoint.host
        let requirements = admission.requirements
        for _ in 0...Fetch.limit {
            let verdict = await WorkerPool.computing.run { [evidence] in
                evaluate(evidence, for: host, against: requirements, at: .now)
            }
            switch verdict {
            case .needs(let fetches):
                evidence.fetched.merge(await fetchAll(fetches)) { $1 }
            case .trusted(let proof):
                if proof.reports.contains(where: { $0.kind == .revocationUnknown }) {
                    expireFetches(in: evidence)
                }
                return .success(proof)
            case .refused(let distrust):
                if [.revocationUnknown, .untrustedRoot].contains(distrust.finding.kind) {
                    expireFetches(in: evidence)
                }
                return .failure(distrust)
            }
        }
        let finding = Finding(
            kind: .invalidChain, detail: "Judging the chain took more than \(Fetch.limit) rounds of fetches.",
            fix: "ask the origin's operator to send a complete chain")
        return .failure(Distrust(finding: finding))
    }

    /// What was fetched did not help, so it is not kept for as long as it claims to be good.
    private func expireFetches(in evidence: Evidence) {
        services.fetches.expireSoon(Array(evidence.fetched.keys))
    }

    /// Puts the sighting and any reports in the journal, and turns distrust into a refusal.
    func conclude(
        _ verdict: Result<TrustProof, Distrust>, on evidence: Evidence, at address: SocketAddress?,
        for admission: Admission, askedBy requester: Requester
    ) throws(Refusal) -> TrustProof {
        switch verdict {
        case .failure(let distrust):
            let finding = distrust.finding
            services.standings.withdraw(evidence.chain, from: admission.endpoint, for: finding)
            services.journal?.saw(
                Sighting(
                    endpoint: admission.endpoint, chain: evidence.chain, path: [], refusal: finding.kind,
                    missedReportOnlyPins: false))
            throw .violation(admission.violation(for: finding, action: .blocked, in: evidence, at: address))
        case .success(let proof):
            services.journal?.saw(
                Sighting(
                    endpoint: admission.endpoint, chain: evidence.chain, path: proof.path, refusal: nil,
                    missedReportOnlyPins: proof.reports.contains { $0.kind == .pinMismatch }))
            for finding in proof.reports {
                var violation = admission.violation(
                    for: finding, action: .reported, in: evidence, at: address)
                violation.client = requester.client
                violation.traceID = requester.traceID
                _ = services.journal?.record(violation)
            }
            return proof
        }
    }
}
