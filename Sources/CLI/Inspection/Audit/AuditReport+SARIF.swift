import Support

extension AuditReport {
    /// SARIF 2.1.0, with a rule for each check and a result for each piece of evidence that one has failed.
    /// Code scanning raises an alert for every result, whatever its kind.
    package var sarif: JSON {
        let results = checks.enumerated().filter { $1.outcome.status == .fail }.flatMap { index, check in
            check.outcome.evidence.map { result(for: $0, of: check, ruleIndex: index) }
        }
        let driver: JSON = ["name": "pingate", "rules": checks.map(rule)]
        let tool: JSON = ["driver": driver]
        let run: JSON = ["tool": tool, "results": results, "properties": json.removing("checks")]
        return [
            "$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run],
        ]
    }

    private func rule(for check: AuditCheck) -> JSON {
        [
            "id": check.id, "shortDescription": message(check.title),
            "defaultConfiguration": ["level": check.severity.sarifLevel] as JSON,
            "properties": ["tags": ["security", check.control.name]] as JSON,
        ]
    }

    private func result(for evidence: Problem, of check: AuditCheck, ruleIndex: Int) -> JSON {
        let fix = evidence.hint.map { " Fix: \($0)." } ?? ""
        return [
            "ruleId": check.id, "ruleIndex": ruleIndex,
            "kind": "fail", "level": check.severity.sarifLevel,
            "message": message("\(check.control.name): \(evidence.message).\(fix)"),
            "locations": [location(of: evidence.place ?? SourceLine(file: file))],
        ]
    }

    /// Brackets are escaped, since in a SARIF message they begin a link.
    private func message(_ text: String) -> JSON {
        ["text": text.replacing("[", with: "\\[").replacing("]", with: "\\]")]
    }

    private func location(of place: SourceLine) -> JSON {
        let segments = place.file.text.split(separator: "/", omittingEmptySubsequences: false)
        let path = segments.map { String($0).percentEncoded }.joined(separator: "/")
        let artifact: JSON = ["uri": path.hasPrefix("/") ? "file://" + path : path]
        var physical: JSON = ["artifactLocation": artifact]
        if let line = place.line { physical = physical.adding(["region": ["startLine": line] as JSON]) }
        return ["physicalLocation": physical]
    }
}

extension AuditCheck.Severity {
    fileprivate var sarifLevel: String {
        switch self {
        case .high: "error"
        case .medium: "warning"
        case .low: "note"
        }
    }
}
