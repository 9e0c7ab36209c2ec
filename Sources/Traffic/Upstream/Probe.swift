import Addresses
import PKI
import Policy
import Support
import TLS
import Trust

/// What one connection to an origin showed. No request is sent on it.
package struct Probe: Sendable {
    package let endpoint: Endpoint
    /// The item of `connect_to` that was dialled, if the rule lists several.
    package var target: Endpoint?
    /// The probe of each item of `connect_to`, if the rule lists several.
    package var targets: [Probe] = []
    package var address: SocketAddress?
    package var negotiated: Negotiated?
    /// As served; empty if the handshake did not get that far.
    package var chain: [Certificate] = []
    package var verdict: Result<TrustProof, Distrust>?
    package var identityName: String?
    package var wasAskedForIdentity = false
    /// Nil if a caller's request would have been sent.
    package var refusal: Refusal?

    /// What is wrong with the endpoints that callers would not get today.
    package var problemsOfOtherTargets: [Problem] {
        targets.compactMap { other in
            guard let name = other.target, name != target, let refusal = other.refusal else { return nil }
            return Problem(
                "the endpoint \(name) fails with \(refusal.name): \(refusal.detail)", hint: refusal.fix)
        }
    }
}

extension Upstream {
    /// Without `showsIdentity` it hangs up as soon as it has a verdict on the chain. Every endpoint of the rule
    /// is probed, and the result is that of the one that callers would get.
    package func probe(_ endpoint: Endpoint, as caller: CallerName? = nil, showsIdentity: Bool) async -> Probe
    {
        let targets = configuration.rules.rule(for: endpoint).connectTo
        var preferred = await probe(endpoint, at: 0, as: caller, showsIdentity: showsIdentity)
        guard targets.count > 1 else { return preferred }
        preferred.target = targets.first
        var probes = [preferred]
        for (index, target) in targets.enumerated().dropFirst() {
            var standby = await probe(endpoint, at: index, as: caller, showsIdentity: showsIdentity)
            standby.target = target
            probes.append(standby)
        }
        var chosen =
            probes.first { $0.refusal == nil } ?? probes.first { $0.refusal?.isViolation == true }
            ?? preferred
        chosen.targets = probes
        return chosen
    }

    private func probe(_ endpoint: Endpoint, at index: Int, as caller: CallerName?, showsIdentity: Bool) async
        -> Probe
    {
        let isHTTP = configuration.rules.rule(for: endpoint).payload == .http
        let destination = Destination(
            endpoint, asker: .probe(as: caller), handling: isHTTP ? .requests : .bytes)
        var probe = Probe(endpoint: endpoint)
        var dial: OriginConnector?
        do {
            let admission = try Admission(destination, under: configuration)
            let attempt = OriginConnector(admission, for: .gateway, through: self)
            dial = attempt
            probe.identityName = admission.identityName
            var plan: RoutePlan?
            // The chain is worth seeing even when the identity cannot be had.
            if showsIdentity {
                do { plan = try await self.plan(for: destination) } catch { probe.refusal = error }
            }
            try await Failover(attempt, probing: index).run { addresses async throws(Refusal) in
                guard let plan else { return try await attempt.inspect(at: addresses) }
                let link = try await attempt.open(
                    at: addresses, for: plan, goal: .readiness, speaking: admission.probeProtocols)
                link.channel.close()
            }
            if probe.refusal == nil, case .success(let proof)? = attempt.verdict {
                probe.refusal = credentialRefusal(after: proof, under: admission)
            }
        } catch {
            probe.refusal = error
        }
        probe.address = dial?.address
        probe.negotiated = dial?.negotiated
        probe.verdict = dial?.verdict
        probe.chain = dial?.evidence?.chain ?? []
        probe.wasAskedForIdentity = dial?.wasAskedForIdentity ?? false
        return probe
    }

    /// What callers get when a chain passes only because its pins are report-only, and a secret must go there.
    private func credentialRefusal(after proof: TrustProof, under admission: Admission) -> Refusal? {
        guard let mismatch = proof.reports.first(where: { $0.kind == .pinMismatch }),
            let credential = configuration.credentials(sentTo: admission.endpoint).first
        else { return nil }
        let finding = mismatch.withholding(credential)
        return admission.refusal(finding.kind, .pins, finding.detail, fix: finding.fix)
    }
}
