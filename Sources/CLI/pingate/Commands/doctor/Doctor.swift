import Arguments
import Confinement
import Installation
import Journal
import Keychain
import Policy
import Support

extension Command {
    static let doctor = Command(
        "doctor",
        summary: "Look for what puts keys at risk on this machine, and show the sandbox's true state",
        options: [.json], example: "pingate doctor"
    ) { invocation in
        let (config, outcome) = (invocation.configFile, Configuration.read(invocation.configFile))
        var (state, settings) = (config.folder.resolving("state"), KeychainSettings())
        // A configuration that is too broken to read may well be so because a secret was pasted into it.
        do throws(Problem) {
            let locations = try Configuration.locations(config)
            (state, settings) = (locations.state, locations.keychain)
        } catch {
            guard config.exists else { throw error }
        }
        if outcome.configuration == nil {
            Terminal.warning(
                Problem(
                    "\(config) does not load, so some files may go unexamined", hint: "run `pingate check`"))
        }
        let host = HostIntegrity(
            config: config, state: state, settings: settings, pinFiles: outcome.sources.paths)
        let sandbox = SandboxSurvey(state: state)
        let diagnosis = Diagnosis(findings: host.findings() + sandbox.findings, sandbox: sandbox)
        if invocation.has(.json) {
            Terminal.print(json: diagnosis.json)
        } else {
            Terminal.print(table: diagnosis.rows)
        }
        return diagnosis.isSafe ? .fine : .no
    }
}

private struct Diagnosis {
    let findings: [HostFinding]
    let sandbox: SandboxSurvey

    var isSafe: Bool { !findings.contains { $0.severity == .unsafe } }

    var json: JSON {
        let listed = findings.map { finding -> JSON in
            [
                "check": finding.check.rawValue, "severity": finding.severity.rawValue,
                "message": finding.problem.message, "file": finding.problem.place?.file,
                "line": finding.problem.place?.line, "hint": finding.problem.hint,
            ]
        }
        let kernel: JSON = ["landlock_abi": sandbox.landlockVersion, "seccomp": sandbox.hasSeccomp]
        return ["ok": isSafe, "findings": listed, "kernel": kernel, "processes": sandbox.running]
    }

    var rows: [[String]] {
        HostFinding.Check.allCases.flatMap { check in
            let found = findings.filter { $0.check == check }.flatMap { finding in
                [[finding.severity.rawValue, check.rawValue, finding.problem.description]]
                    + [finding.problem.hint].compactMap { $0.map { ["", "", "hint: \($0)"] } }
            }
            guard check == .sandbox else { return found.isEmpty ? [["ok", check.rawValue]] : found }
            return found + sandboxLines.map { [found.isEmpty ? "ok" : "", check.rawValue, $0] }
        }
    }

    private var sandboxLines: [String] {
        let offered = [
            sandbox.landlockVersion.map { "Landlock ABI \($0)" }, sandbox.hasSeccomp ? "seccomp" : nil,
        ]
        .compactMap { $0 }
        let processes = sandbox.running.map { process in
            let inForce = Safeguard.allCases.filter { process.gaps[$0] == nil }.map(\.rawValue)
            return
                "the \(process.role.rawValue) (process \(process.processID)) has: \(inForce.joined(separator: ", "))"
        }
        return (offered.isEmpty ? [] : ["the kernel offers \(offered.joined(separator: " and "))"])
            + (processes.isEmpty ? ["no running gateway is visible from here"] : processes)
    }
}
