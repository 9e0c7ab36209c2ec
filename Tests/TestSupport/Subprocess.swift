import Foundation
import Support
import Testing

package struct Outcome: Sendable, CustomStringConvertible {
    /// The exit status, or 128 plus the signal that ended the process.
    package let status: Int32
    package let outputBytes: [UInt8]
    package let errors: String

    package var output: String { String(decoding: outputBytes, as: UTF8.self) }
    package var description: String { "status \(status)\n\(output)\(errors)" }
}

/// A child process with its output in files. It is killed, if still running, when the test lets go of it.
package final class Subprocess {
    package let id: pid_t
    private let streams: Scratch
    private var status: Int32?

    /// The child sees none of the proxy or pingate variables of whoever runs the tests.
    package init(
        _ command: [String], in folder: FilePath, input: [UInt8] = [], environment: [String: String] = [:]
    ) throws {
        streams = try Scratch()
        try streams.write("in", bytes: input)
        let inherited = ProcessInfo.processInfo.environment.filter {
            !$0.key.lowercased().hasSuffix("_proxy") && !$0.key.hasPrefix("PINGATE_")
        }
        let variables = inherited.merging(environment) { $1 }.map { "\($0)=\($1)" }

        var actions = posix_spawn_file_actions_t()
        var attributes = posix_spawnattr_t()
        var signals = sigset_t()
        posix_spawn_file_actions_init(&actions)
        posix_spawnattr_init(&attributes)
        defer { posix_spawn_file_actions_destroy(&actions) }
        posix_spawn_file_actions_addopen(&actions, 0, streams["in"].text, O_RDONLY, 0)
        posix_spawn_file_actions_addopen(&actions, 1, streams["out"].text, O_WRONLY | O_CREAT, 0o600)
        posix_spawn_file_actions_addopen(&actions, 2, streams["err"].text, O_WRONLY | O_CREAT, 0o600)
        // Swift's worker threads block signals, and a child would inherit that.
        sigemptyset(&signals)
        posix_spawnattr_setsigmask(&attributes, &signals)
        posix_spawnattr_setflags(&attributes, Int16(POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP))

        let arguments = (["env", "-C", folder.text] + command).map { strdup($0) }
        let assignments = variables.map { strdup($0) }
        defer { for string in arguments + assignments { free(string) } }
        var id: pid_t = 0
        let failure = posix_spawnp(&id, "env", &actions, &attributes, arguments + [nil], assignments + [nil])
        guard failure == 0 else { throw SystemError(failure) }
        self.id = id
    }

    deinit {
        if errors.contains("Sanitizer") { Issue.record("a sanitizer has a finding: \(errors)") }
        guard isRunning else { return }
        kill(-id, SIGKILL)
        waitpid(id, nil, 0)
    }

    package var isRunning: Bool {
        var raw: Int32 = 0
        if status == nil, waitpid(id, &raw, WNOHANG) == id {
            status = raw & 0x7F == 0 ? raw >> 8 & 0xFF : 128 + raw & 0x7F
        }
        return status == nil
    }

    package var output: String { (try? streams.read("out")) ?? "" }
    package var errors: String { (try? streams.read("err")) ?? "" }

    package func send(signal: Int32) { if isRunning { kill(id, signal) } }

    @discardableResult
    package func wait(seconds: Int = 120) throws -> Outcome {
        try waitUntil("process \(id) to end; it said: \(output)\(errors)", seconds: seconds) { !isRunning }
        return Outcome(
            status: status ?? -1, outputBytes: try streams["out"].read(limit: 1 << 28), errors: errors)
    }
}

/// Polls until the condition holds. The limit only stops a broken test from hanging.
package func waitUntil(_ what: @autoclosure () -> String, seconds: Int = 60, _ holds: () throws -> Bool)
    throws
{
    let deadline = ContinuousClock.now + .seconds(seconds)
    while try !holds() {
        guard ContinuousClock.now < deadline else { throw Problem("gave up waiting for \(what())") }
        usleep(5000)
    }
}

/// Waits for every thread to stop, since those that SIGSTOP has not reached yet can still answer.
package func suspend(_ process: pid_t) throws {
    kill(process, SIGSTOP)
    try waitUntil("process \(process) to stop") {
        try FilePath("/proc/\(process)/task").children().allSatisfy {
            let status = try? $0.resolving("status").read(limit: 1 << 16)
            return status.map { String(decoding: $0, as: UTF8.self).contains("T (stopped)") } ?? false
        }
    }
}

extension Scratch {
    /// Runs a program in this folder, to its end.
    @discardableResult
    package func run(_ command: [String], input: [UInt8] = [], environment: [String: String] = [:]) throws
        -> Outcome
    {
        try Subprocess(command, in: path, input: input, environment: environment).wait()
    }

    @discardableResult
    package func pingate(_ arguments: String..., input: [UInt8] = [], environment: [String: String] = [:])
        throws -> Outcome
    {
        try run([Project.binary.text] + arguments, input: input, environment: environment)
    }

    /// Runs set-up commands with `sh`, and throws if one fails.
    @discardableResult
    package func shell(_ script: String) throws -> String {
        let outcome = try run(["sh", "-ec", script])
        guard outcome.status == 0 else { throw Problem("\(script) failed: \(outcome)") }
        return outcome.output
    }
}
