import Glibc
import Support
import Telemetry

/// Calls `beat` twice a second, to tell whoever restarts this process that it runs. If some of its work gets
/// stuck, the process says which and exits. This starts a thread, so call it once the process is confined.
package func startHeartbeat(as role: Child.Role, _ beat: @escaping @Sendable () -> Void) throws(Problem) {
    try Watchdog.shared.start { stuck in
        guard let stuck else { return beat() }
        let detail = "\(stuck) has made no progress for \(Watchdog.limitSeconds) seconds"
        ServerLog.write(.processStuck, level: .error, ["process": role.rawValue, "detail": detail])
        ServerLog.flush()
        // `_exit` skips the exit handlers, which could wait for the thread that is stuck.
        _exit(1)
    }
}
