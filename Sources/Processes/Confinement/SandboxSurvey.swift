import CConfinement
import Support

/// What sandboxing this kernel offers, and what is in force in the gateway that is running.
package struct SandboxSurvey: Sendable {
    /// Nil where the kernel has no Landlock.
    package let landlockVersion: Int?
    package let hasSeccomp: Bool
    package private(set) var running: [ConfinementState] = []
    package private(set) var findings: [HostFinding] = []

    package init(state: FilePath) {
        landlockVersion = try? Landlock().version
        hasSeccomp = shim_seccomp_has_filters() != 0
        if landlockVersion == nil {
            warn("this kernel or container has no Landlock, so the proxy can open the keychain's files")
        }
        if !hasSeccomp { warn("this kernel or container has no seccomp filters") }
        for role in ConfinementProfile.Role.allCases {
            do {
                if let report = try ConfinementState.ofRunning(role, in: state) { examine(report) }
            } catch {
                warn("the \(role.rawValue)'s sandbox is unknown: \(error)", hint: error.hint ?? "try again")
            }
        }
    }

    /// Checks a process's own report against /proc, for the safeguards that /proc shows.
    private mutating func examine(_ reported: ConfinementState) {
        var process = reported
        let name = "the \(process.role.rawValue) (process \(process.processID))"
        if let status = ProcessStatus(of: String(process.processID)) {
            let contradiction = "the kernel does not show it"
            if !status.hasSeccompFilter { process.gaps[.seccomp] = process.gaps[.seccomp] ?? contradiction }
            if !status.hasNoNewPrivileges { process.gaps[.noNewPrivileges] = contradiction }
            findings += status.tracerFindings(in: name)
        }
        findings += process.riskyVariables.map { $0.finding(in: name) }
        for safeguard in Safeguard.allCases {
            guard let gap = process.gaps[safeguard] else { continue }
            warn("\(safeguard.rawValue) is not in force in \(name): \(gap)")
        }
        running.append(process)
    }

    private mutating func warn(
        _ message: String,
        hint: String =
            "use Linux 5.13 or later with Landlock and seccomp, and keep keys out of system folders"
    ) {
        findings.append(HostFinding(.sandbox, .warning, message, hint: hint))
    }
}
