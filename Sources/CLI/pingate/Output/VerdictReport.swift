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
        if asJSON { Terminal.print(json: .object(fields)) } else { Terminal.print(text) }
        for report in acceptance?.reports ?? [] { Terminal.warning(Problem(report.detail, hint: report.fix)) }
        guard let refusal else { return .fine }
        Terminal.error(Problem(refusal.detail, hint: refusal.fix))
        return .no
    }

    /// The path as a tree that grows from the leaf to the anchor, then the verdict.
    var text: String {
        let tree = path.enumerated().flatMap { depth, certificate in
            let indent = String(repeating: "   ", count: max(0, depth - 1))
            let subject = certificate.subject.isEmpty ? "(no subject)" : certificate.subject
            let margin = (depth == 0 ? "" : indent + "   ") + (depth == path.count - 1 ? "   " : "│  ")
            return [depth == 0 ? subject : "\(indent)└─ \(subject)"] + rows(at: depth).map { margin + $0 }
        }
        let subject = host.map { " for \($0)" } ?? " (no host name was checked)"
        let verdict = refusal.map { "refused: \($0.kind)" } ?? "trusted\(subject)"
        let reports = acceptance?.reports.map { "reported: \($0.kind)" } ?? []
        return (tree + (tree.isEmpty ? [] : [""]) + [verdict] + reports).joined(separator: "\n")
    }

    /// The members of the JSON object, to which a command may add its own.
    var fields: [(name: String, value: JSON)] {
        let failed = refusal?.certificate
        let certificates: [JSON] = path.map {
            [
                "subject": $0.subject, "issuer": $0.issuer, "names": $0.alternativeNames,
                "not_before": $0.notBefore, "not_after": $0.notAfter,
                "key": $0.publicKey?.algorithm.description,
                "pin": $0.pin, "failed": $0 == failed,
            ]
        }
        let reports: [JSON] = acceptance?.reports.map { .object(Self.fields(of: $0)) } ?? []
        return [("trusted", (refusal == nil).json), ("host", host.json)] + Self.fields(of: refusal) + [
            ("path", certificates.json), ("matched_pins", (acceptance?.matchedPins ?? []).json),
            ("reports", reports.json), ("holds_until", (acceptance?.holdsUntil).json),
        ]
    }

    private static func fields(of finding: Finding?) -> [(name: String, value: JSON)] {
        [
            ("kind", (finding?.kind).json), ("detail", (finding?.detail).json), ("fix", (finding?.fix).json),
            ("expected_pins", (finding?.expectedPins).json), ("seen_pins", (finding?.seenPins).json),
        ]
    }

    private func rows(at depth: Int) -> [String] {
        let certificate = path[depth]
        let names = certificate.alternativeNames
        let more = names.count > 8 ? " and \(names.count - 8) more" : ""
        let isPinned = acceptance?.matchedPins.contains(certificate.pin) == true
        let isTop = depth == path.count - 1
        let rows: [String?] = [
            names.isEmpty ? nil : "names   \(names.prefix(8).joined(separator: ", "))\(more)",
            "valid   \(certificate.notBefore) to \(certificate.notAfter)",
            "key     \(certificate.publicKey?.algorithm.description ?? "unreadable")",
            "pin     \(certificate.pin)\(isPinned ? " (pinned)" : "")",
            isTop && !certificate.isSelfIssued ? "issuer  \(certificate.issuer)" : nil,
            isTop && refusal == nil ? "✓ anchor" : nil,
            refusal.flatMap { $0.certificate == certificate ? "✗ \($0.kind): \($0.detail)" : nil },
        ]
        return rows.compactMap(\.self)
    }
}
