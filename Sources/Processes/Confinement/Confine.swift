// Confinement limits what each of the gateway's processes can do, and reports what is really in force.
// `confine` applies a `ConfinementProfile` with `Landlock` (files) and a `SeccompFilter` (system calls),
// and returns a `ConfinementState`. For `pingate doctor`, `SandboxSurvey` and `HostIntegrity` look for
// risks to the keys, each of which is a `HostFinding`.

import CConfinement
import CLinux
import Glibc
import Support

/// Confines the calling process for good, as far as the kernel allows, and says what is in force. Call it
/// before the first thread starts. With `state`, it leaves its answer there for `pingate doctor`.
@discardableResult
package func confine(_ profile: ConfinementProfile, reportingIn state: FilePath? = nil) -> ConfinementState {
    var result = ConfinementState(ofThisProcessAs: profile.role)
    let report = state.flatMap { ConfinementState.openReport(of: profile.role, in: $0) }
    let isSingleThreaded =
        ProcessStatus(of: "self")?.threads.map { $0 == 1 } ?? (shim_never_had_threads() != 0)

    /// Runs one step, and notes a gap if it fails. A per-thread step misses the threads that already run.
    func apply(_ safeguard: Safeguard, isPerThread: Bool = false, _ step: () throws(Problem) -> Void) {
        do { try step() } catch { result.gaps[safeguard] = error.message }
        if isPerThread, !isSingleThreaded {
            result.gaps[safeguard] = "it does not bind threads that were already running"
        }
    }
    apply(.capabilities, isPerThread: true) { () throws(Problem) in
        // Root keeps two capabilities: to open files that another user owns, and to lock memory. Landlock
        // applies in spite of both.
        let kept = [CAP_DAC_OVERRIDE, CAP_IPC_LOCK].reduce(UInt32(0)) { $0 | 1 << UInt32($1) }
        try require(shim_keep_capabilities(kept), "capset")
    }
    apply(.undumpable) { () throws(Problem) in try require(linux_prctl(PR_SET_DUMPABLE, 0), "prctl") }
    apply(.noCoreDumps) { () throws(Problem) in
        var none = rlimit()
        try require(setrlimit(__rlimit_resource_t(RLIMIT_CORE.rawValue), &none), "setrlimit")
    }
    apply(.noNewPrivileges) { () throws(Problem) in try require(linux_prctl(PR_SET_NO_NEW_PRIVS, 1), "prctl")
    }
    apply(.landlock, isPerThread: true) { () throws(Problem) in try Landlock().restrict(to: profile) }
    apply(.seccomp) { () throws(Problem) in try SeccompFilter(for: profile.role).install() }

    let exposed = profile.hidden.filter(\.canBeOpened).map(\.text)
    if !exposed.isEmpty, result.gaps[.landlock] == nil {
        result.gaps[.landlock] = "it can still open \(exposed.joined(separator: ", "))"
    }
    if let report { result.write(closing: report) }
    return result
}

/// Throws the current `errno` if the system call named `call` returned a negative `status`.
func require(_ status: Int32, _ call: String) throws(Problem) {
    guard status >= 0 else { throw Problem("\(call) failed: \(SystemError.last)") }
}

extension FilePath {
    fileprivate var canBeOpened: Bool {
        let descriptor = open(text, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
        return descriptor >= 0 && close(descriptor) == 0
    }
}
