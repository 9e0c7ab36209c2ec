import Addresses
import Arguments
import PKI
import Support
import Trust

/// A verdict as people and scripts read it.
struct VerdictReport {
    private let host: HostName?
    /// Leaf first.
    private let path: [Certificate]
    private let result: Result<Acceptance, Distrust>

    init(_ result: Result<Acceptance, Distrust>, host: HostName?) {
        self.host = host
        self.result = result
        switch result {
        case .success(let acceptance): path = acceptance.path
        case .failure(let distrust): path = distrust.path
        }
    }

    init(_ proof: TrustProof) { self.init(.success(proof.acceptance), host: proof.host) }
    init(_ distrust: Distrust, host: HostName) { self.init(.failure(distrust), host: host) }

    private var acceptance: Acceptance? { try? result.get() }
    private var refusal: Finding? {
        if case .failure(let distrust) = result { distrust.finding } else { nil }
    }

    /// Prints the result, and for a refusal its cause and fix as a diagnostic.
    func print(asJSON: Bool) -> ExitStatus {
        if asJSON { Terminal.print(json: json) } else { Terminal.print(text) }
        for report in acceptance?.reports ?? [] { Terminal.warning(report.detail, hint: report.fix) }
        guard let refusal else { return .fine }
        Terminal.error(refusal.detail, hint: refusal.fix)
        return .no
    }

    /// The path as a tree that grows from the leaf to the anchor, then the verdict.
    var text: String {
        text(acceptedAs: host.map { "trusted for \($0)" } ?? "trusted (no host name was checked)")
    }

    /// `wording` is the verdict on a chain that passes.
    func text(acceptedAs wording: String) -> String {
        var lines = path.indices.flatMap(branch)
        if !lines.isEmpty { lines.append("") }
        if let refusal {
            lines.append("refused: \(refusal.kind)")
        } else {
            lines.append(wording)
        }
        lines += acceptance?.reports.map { "reported: \($0.kind)" } ?? []
        return lines.joined(separator: "\n")
    }

    var json: JSON {
        let failed = refusal?.certificate
        let certificates: [JSON] = path.map {
            [
                "subject": $0.subject, "issuer": $0.issuer, "names": $0.alternativeNames,
                "not_before": $0.notBefore, "not_after": $0.notAfter,
                "key": $0.publicKey?.algorithm.description,
                "pin": $0.pin, "failed": $0 == failed,
            ]
        }
        let outcome: JSON = ["trusted": refusal == nil, "host": host]
        let evidence: JSON = [
            "path": certificates, "matched_pins": acceptance?.matchedPins ?? [],
            "reports": acceptance?.reports.map(Self.json(of:)) ?? [], "holds_until": acceptance?.holdsUntil,
        ]
        return outcome.adding(Self.json(of: refusal)).adding(evidence)
    }

    private static func json(of finding: Finding?) -> JSON {
        [
            "kind": finding?.kind, "detail": finding?.detail, "fix": finding?.fix,
            "expected_pins": finding?.expectedPins, "seen_pins": finding?.seenPins,
        ]
    }

    /// One certificate's part of the tree: its subject, and its details under that. The leaf is at depth 0.
    private func branch(at depth: Int) -> [String] {
        let subject = path[depth].subject.isEmpty ? "(no subject)" : path[depth].subject
        let heading = depth == 0 ? subject : String(repeating: "   ", count: depth - 1) + "└─ " + subject
        let isTop = depth == path.count - 1
        let margin = String(repeating: "   ", count: depth) + (isTop ? "   " : "│  ")
        return [heading] + details(of: path[depth], isTop: isTop).map { margin + $0 }
    }

    private func details(of certificate: Certificate, isTop: Bool) -> [String] {
        var lines: [String] = []
        let names = certificate.alternativeNames
        if !names.isEmpty {
            let more = names.count > 8 ? " and \(names.count - 8) more" : ""
            lines.append("names   \(names.prefix(8).joined(separator: ", "))\(more)")
        }
        let isPinned = acceptance?.matchedPins.contains(certificate.pin) == true
        lines.append("valid   \(certificate.notBefore) to \(certificate.notAfter)")
        lines.append("key     \(certificate.publicKey?.algorithm.description ?? "unreadable")")
        lines.append("pin     \(certificate.pin)\(isPinned ? " (pinned)" : "")")
        if isTop, !certificate.isSelfIssued { lines.append("issuer  \(certificate.issuer)") }
        if isTop, refusal == nil { lines.append("✓ anchor") }
        if let refusal, refusal.certificate == certificate {
            lines.append("✗ \(refusal.kind): \(refusal.detail)")
        }
        return lines
    }
}
