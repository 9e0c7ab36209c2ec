import Support
import TestSupport
import Testing

@Suite struct SeededFaultTests {
    /// A short run of Tests/Faults, whose output says what failed and how to repeat it.
    @Test func everyRequestEndsWholeOrVisiblyCutAndNothingCrossesCallers() async throws {
        try await Lab.run { lab in
            let program = Project.root.resolving("Tests/Faults").text
            let options = ["--seed", "1", "--requests", "2000"]
            let run = try Subprocess(
                [Lab.systemPython, "-B", program, Project.binary.text] + options, in: lab.scratch.path)
            let outcome = try run.wait(seconds: 600)
            #expect(outcome.status == 0, "\(outcome)")
        }
    }
}
