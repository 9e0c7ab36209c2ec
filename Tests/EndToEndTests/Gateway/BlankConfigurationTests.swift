import Support
import TestSupport
import Testing

struct BlankConfigurationTests {
    private static let warning = "the file has no settings"

    @Test(arguments: ["", "# nothing yet\n", "{}", "---\n", "hosts:\n"])
    func checkWarns(text: String) throws {
        let scratch = try Scratch()
        try scratch.write("pingate.yaml", text)
        let outcome = try scratch.pingate("check")
        #expect(outcome.status == 0)
        #expect(outcome.errors.contains(Self.warning), "\(outcome)")
        #expect(outcome.output.hasSuffix("1 warning\n"))
    }

    @Test func sayingThatAllIsAllowedIsNotWarnedOf() throws {
        let scratch = try Scratch()
        try scratch.write("pingate.yaml", "defaults: {action: allow}")
        #expect(try scratch.pingate("check").output.hasSuffix("0 warnings\n"))
    }

    /// In a network namespace, since a blank file means the usual port.
    @Test(.needs(.mountNamespace)) func serveWarns() async throws {
        try await Lab.run { lab in
            _ = try lab.idleGateway()
            try lab.scratch.write("pingate.yaml", "")
            let script = "PATH=$PATH:/usr/sbin ip link set lo up && exec '\(Project.binary)' serve"
            let process = try Subprocess(["unshare", "-rn", "sh", "-c", script], in: lab.scratch.path)
            try process.waitWhileRunning(for: "it to serve") { process.errors.contains("\"serving\"") }
            #expect(process.errors.contains(Self.warning))
        }
    }
}
