import Confinement
import Installation
import Policy
import Support

/// What puts a gateway's keys at risk on this machine, and the true state of its sandbox.
package struct Diagnosis {
    /// False if the configuration has errors, in which case some of the files that it names go unexamined.
    package let configurationLoads: Bool
    private let findings: [HostFinding]
    private let sandbox: SandboxSurvey

    package init(ofGatewayAt config: FilePath) throws(Problem) {
        let outcome = Configuration.read(config)
        let site: KeychainSite
        do {
            site = try KeychainSite(config: config)
        } catch {
            guard config.exists else { throw error }
            // The file is still examined: it may be broken because a secret was pasted into it.
            site = KeychainSite(defaultFor: config)
        }
        configurationLoads = outcome.configuration != nil
        sandbox = SandboxSurvey(state: site.state.path)
        findings = site.hostIntegrity(pinFiles: outcome.sources.paths).findings() + sandbox.findings
    }

    package var isSafe: Bool { !findings.contains { $0.severity == .unsafe } }

    package var json: JSON {
        let listed = findings.map { finding -> JSON in
            let kind: JSON = ["check": finding.check.rawValue, "severity": finding.severity.rawValue]
            return kind.adding(finding.problem.report)
        }
        let kernel: JSON = ["landlock_abi": sandbox.landlockVersion, "seccomp": sandbox.hasSeccomp]
        return ["ok": isSafe, "findings": listed, "kernel": kernel, "processes": sandbox.running]
    }

    /// A table whose columns are the severity, the check and what was found.
    package var rows: [[String]] { HostFinding.Check.allCases.flatMap(rows) }

    private func rows(for check: HostFinding.Check) -> [[String]] {
        var rows: [[String]] = []
        for finding in findings where finding.check == check {
            rows.append([finding.severity.rawValue, check.rawValue, finding.problem.description])
            if let hint = finding.problem.hint { rows.append(["", "", "hint: \(hint)"]) }
        }
        if check == .sandbox {
            let status = rows.isEmpty ? "ok" : ""
            return rows + sandboxLines.map { [status, check.rawValue, $0] }
        }
        return rows.isEmpty ? [["ok", check.rawValue]] : rows
    }

    private var sandboxLines: [String] {
        var offered: [String] = []
        if let version = sandbox.landlockVersion { offered.append("Landlock ABI \(version)") }
        if sandbox.hasSeccomp { offered.append("seccomp") }

        var lines: [String] = []
        if !offered.isEmpty { lines.append("the kernel offers \(offered.joined(separator: " and "))") }
        for process in sandbox.running {
            let inForce = Safeguard.allCases.filter { process.gaps[$0] == nil }
            let names = inForce.map(\.rawValue).joined(separator: ", ")
            lines.append("the \(process.role.rawValue) (process \(process.processID)) has: \(names)")
        }
        if sandbox.running.isEmpty { lines.append("no running gateway is visible from here") }
        return lines
    }
}
