import Policy
import Support

/// A deployment measured against OWASP MASVS, with every exception that it makes to the defaults.
package struct AuditReport {
    let file: FilePath
    let checks: [AuditCheck]
    private let exceptions: [Relaxation]

    package init(of configuration: Configuration) {
        let deployment = Deployment(configuration)
        file = configuration.file
        checks = deployment.checks
        exceptions = deployment.relaxations
    }

    package var hasPassed: Bool { count(.fail) == 0 }

    package var text: String {
        let heading = "Exceptions to App Transport Security and the other defaults:"
        var lines = checks.flatMap(\.lines)
        lines += ["", exceptions.isEmpty ? heading + " none" : heading]
        lines += exceptions.map { "  \($0.place): \($0.summary)".printable }
        lines += [
            "", "\(count(.pass)) passed, \(count(.fail)) failed, \(count(.notApplicable)) not applicable",
        ]
        return lines.joined(separator: "\n")
    }

    package var json: JSON {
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
            "ok": hasPassed, "passed": count(.pass), "failed": count(.fail),
            "not_applicable": count(.notApplicable),
            "checks": checks, "exceptions": exceptions,
        ]
    }

    private func count(_ status: AuditCheck.Status) -> Int { checks.count { $0.outcome.status == status } }
}

extension AuditCheck {
    /// The status, the control and the title in columns, with the evidence and the fixes under the title.
    fileprivate var lines: [String] {
        let mark =
            switch outcome.status {
            case .pass: "pass  "
            case .fail: "FAIL  "
            case .notApplicable: "n/a   "
            }
        let controlWidth = 20
        let padding = String(repeating: " ", count: max(0, controlWidth - control.name.count))
        let indent = String(repeating: " ", count: mark.count + controlWidth + 2)
        var lines = ["\(mark)\(control.name)\(padding)\(title) (\(severity.rawValue))"]
        lines += outcome.evidence.map { indent + $0.description.printable }
        lines += fixes.map { indent + "fix: " + $0.printable }
        return lines
    }
}
