import Support
import TestSupport
import Testing

struct PrerequisiteTests {
    @Test func aMissingPrerequisiteIsASkipForAUserAndAFailureInCI() throws {
        let missing = Prerequisite("a program", if: false)
        #expect(try !missing.allowsRunning(inCI: false))
        #expect(throws: Problem.self) { try missing.allowsRunning(inCI: true) }
        #expect(try Prerequisite("a program", if: true).allowsRunning(inCI: true))
    }

    @Test func aListedPrerequisiteMayBeMissingInCI() throws {
        let missing = Prerequisite("the public test data in ../shared", if: false)
        #expect(try !missing.allowsRunning(inCI: true))
    }
}
