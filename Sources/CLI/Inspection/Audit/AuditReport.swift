import Policy
import Support

struct AuditReport {
    enum Format: String, CaseIterable { case text, json, sarif }

    private let file: FilePath
    private let checks: [AuditCheck]
    private let exceptions: [Relaxation]

    init(of deployment: Deployment) {
        (file, checks, exceptions) = (
            deployment.configuration.file, deployment.checks, deployment.relaxations
        )
    }

    func count(_ status: AuditCheck.Status) -> Int { checks.count { $0.outcome.status == status } }

    var text: String {
        func padded(_ text: String, _ width: Int) -> String {
            text + String(repeating: " ", count: max(0, width - text.count))
        }
        let indent = padded("", 26)
        let lines = checks.flatMap { check in
            let status = check.outcome.status
            let mark = status == .fail ? "FAIL" : status == .pass ? "pass" : "n/a"
            return [
                "\(padded(mark, 6))\(padded(check.control.name, 20))\(check.title) (\(check.severity.rawValue))"
            ]
                + check.outcome.evidence.map { indent + "  " + $0.description.printable }
                + check.fixes.map { indent + "  fix: " + $0.printable }
        }
        let listed = exceptions.map { "  \($0.place): \($0.summary)".printable }
        let total = "\(count(.pass)) passed, \(count(.fail)) failed, \(count(.notApplicable)) not applicable"
        let heading =
            "Exceptions to App Transport Security and the other defaults:" + (listed.isEmpty ? " none" : "")
        return (lines + ["", heading] + listed + ["", total]).joined(separator: "\n")
    }

    var json: JSON {
        let checks = checks.map { check -> JSON in
            [
                "id": check.id, "control": check.control.name, "title": check.title,
                "status": check.outcome.status.rawValue,
                "severity": check.severity.rawValue, "evidence": check.outcome.evidence.map(\.report),
                "fix": check.fixes.isEmpty ? nil : check.fixes.joined(separator: "; "),
            ]
        }
        let exceptions = exceptions.map { exception -> JSON in
            [
                "pattern": exception.pattern, "setting": exception.setting, "value": exception.value,
                "file": exception.place.file, "line": exception.place.line,
            ]
        }
        return [
            "ok": count(.fail) == 0, "passed": count(.pass), "failed": count(.fail),
            "not_applicable": count(.notApplicable),
            "checks": checks, "exceptions": exceptions,
        ]
    }

    /// SARIF 2.1.0, with a result for each piece of evidence.
    var sarif: JSON {
        let rules = checks.map { check -> JSON in
            [
                "id": check.id, "shortDescription": Self.message(check.title),
                "defaultConfiguration": ["level": check.severity.sarifLevel] as JSON,
                "properties": ["tags": ["security", check.control.name]] as JSON,
            ]
        }
        let results = checks.enumerated().flatMap { index, check in
            check.outcome.evidence.map { evidence -> JSON in
                let status = check.outcome.status
                let text =
                    "\(check.control.name): \(evidence.message)."
                    + (evidence.hint.map { " Fix: \($0)." } ?? "")
                return [
                    "ruleId": check.id, "ruleIndex": index,
                    "kind": status == .notApplicable ? "notApplicable" : status.rawValue,
                    "level": status == .fail ? check.severity.sarifLevel : "none",
                    "message": Self.message(text),
                    "locations": [Self.location(evidence.place ?? SourceLine(file: file))],
                ]
            }
        }
        let driver: JSON = ["name": "pingate", "rules": rules]
        let run: JSON = [
            "tool": ["driver": driver] as JSON, "results": results, "properties": json.removing("checks"),
        ]
        return [
            "$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run],
        ]
    }

    /// Brackets would begin a link.
    private static func message(_ text: String) -> JSON {
        ["text": text.replacing("[", with: "\\[").replacing("]", with: "\\]")]
    }

    private static func location(_ place: SourceLine) -> JSON {
        let path = place.file.text.split(separator: "/", omittingEmptySubsequences: false).map {
            String($0).percentEncoded
        }
        let artifact: JSON = [
            "artifactLocation": [
                "uri": (place.file.text.hasPrefix("/") ? "file://" : "") + path.joined(separator: "/")
            ] as JSON
        ]
        return [
            "physicalLocation": artifact.adding(
                place.line.map { ["region": ["startLine": $0] as JSON] } ?? [:])
        ]
    }
}

extension AuditCheck.Severity {
    fileprivate var sarifLevel: String { self == .high ? "error" : self == .medium ? "warning" : "note" }
}
