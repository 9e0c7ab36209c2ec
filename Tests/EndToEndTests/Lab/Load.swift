import Support
import TestSupport

/// Callers that keep calling `a.test` while a test breaks something. See Tests/Peers/load.py.
final class Load {
    private let process: Subprocess
    private let scratch: Scratch

    init(on gateway: Gateway, reconnecting: Bool) throws {
        let script = Project.root.resolving("Tests/Peers/load.py").text
        scratch = gateway.scratch
        process = try Subprocess(
            [Lab.python, "-S", script, "\(gateway.port)", reconnecting ? "fresh" : "keep"], in: scratch.path,
            environment: Lab.peerEnvironment)
        // Origins differ in the reason phrase.
        try wait(for: "200 ")
    }

    /// Waits for that outcome to come again.
    func wait(for outcome: String) throws {
        let earlier = process.output.utf8.count
        try waitUntil("\(outcome); the outcomes are \(tally)") {
            String(decoding: process.output.utf8.dropFirst(earlier), as: UTF8.self).contains(outcome)
        }
    }

    /// How often each outcome came. `connected` counts the connections.
    func stop() throws -> [String: Int] {
        try scratch.write("stop", "")
        try process.wait()
        return tally
    }

    private var tally: [String: Int] {
        process.output.split(separator: "\n").reduce(into: [:]) { $0[String($1), default: 0] += 1 }
    }
}
