// Trust decides whether an origin's certificates meet a rule.
//
// `evaluate` takes `Evidence` (what the origin presented) and `TrustRequirements` (what the rule asks), and
// returns a `Verdict`: a `TrustProof`, a `Distrust` with its `Finding`, or the `Fetch`es that the caller must
// make before it asks again. `Evaluation` does the work: `PathSearch` finds the valid paths, and each is then
// checked against the `PinSet`, the `TransparencyLogs` and by `RevocationCheck`.

import Addresses
import PKI
import Support

/// Proof that an origin met a rule's requirements. Only `evaluate` can make one.
package struct TrustProof: Sendable {
    package let host: HostName
    package let acceptance: Acceptance

    fileprivate init(host: HostName, acceptance: Acceptance) {
        self.host = host
        self.acceptance = acceptance
    }

    package var path: [Certificate] { acceptance.path }
    package var paths: [[Certificate]] { acceptance.paths }
    package var reports: [Finding] { acceptance.reports }
    package var matchedPins: [Pin] { acceptance.matchedPins }
    package var holdsUntil: Timestamp { acceptance.holdsUntil }
}

/// Judges what an origin presented. It opens no socket, reads no clock, and is safe on any thread.
package func evaluate(
    _ evidence: Evidence, for host: HostName, against requirements: TrustRequirements, at time: Timestamp
) -> Verdict {
    let validator = PathValidator(host: host, purpose: .ssl, requirements: requirements, time: time)
    switch Evaluation(evidence, validator: validator, occasion: .connection).run() {
    case .accepted(let acceptance): return .trusted(TrustProof(host: host, acceptance: acceptance))
    case .refused(let distrust): return .refused(distrust)
    case .needs(let fetches): return .needs(fetches)
    }
}

/// Judges certificates that come from a file or the journal. Nothing is fetched, must-staple does not apply,
/// and without a host no name is checked, so the result is never a `TrustProof`.
package func evaluateOffline(
    _ evidence: Evidence, for host: HostName?, purpose: Purpose = .ssl,
    against requirements: TrustRequirements,
    at time: Timestamp
) -> Result<Acceptance, Distrust> {
    let validator = PathValidator(host: host, purpose: purpose, requirements: requirements, time: time)
    switch Evaluation(evidence, validator: validator, occasion: .offline).run() {
    case .accepted(let acceptance): return .success(acceptance)
    case .refused(let distrust): return .failure(distrust)
    case .needs:
        let finding = Finding(
            kind: .revocationUnknown, detail: "the verdict needs the network", fix: "use `pingate probe`")
        return .failure(Distrust(finding: finding, path: evidence.chain))
    }
}
