import Confinement
import Support
import Telemetry

/// Confines this process for good, leaves a report in `state` for `pingate doctor`, and logs any safeguard
/// that is not in force. Call it before the first thread starts.
package func confineAndLog(_ profile: ConfinementProfile, reportingIn state: FilePath) {
    let sandbox = confine(profile, reportingIn: state)
    if !sandbox.gaps.isEmpty { ServerLog.write(.sandboxGap, level: .warning, sandbox.json) }
}
