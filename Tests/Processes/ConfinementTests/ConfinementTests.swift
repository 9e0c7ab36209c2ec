import Foundation
import Support
import TestSupport
import Testing

@testable import Confinement

/// Each test confines a child process of its own. That has threads already, so Landlock binds only the
/// one that the test runs on.
struct ConfinementTests {
    static let hasLandlock = (try? Landlock()) != nil
    static let stream = Int32(SOCK_STREAM.rawValue)
    static let datagram = Int32(SOCK_DGRAM.rawValue)

    @Test func theProxyHasInternetSocketsAndNoUnixOnes() async {
        await #expect(processExitsWith: .success) {
            #expect(confine(ConfinementProfile(.proxy)).gaps[.seccomp] == nil)
            var pair: [Int32] = [0, 0]
            #expect(socket(AF_INET, Self.stream | Int32(SOCK_NONBLOCK.rawValue), 0) >= 0)
            #expect(socket(AF_INET, Self.datagram, 0) >= 0)
            #expect(socket(AF_UNIX, Self.stream, 0) == -1)
            #expect(socketpair(AF_UNIX, Self.datagram, 0, &pair) == -1)
            #expect(socketpair(AF_UNIX, Self.stream, 0, &pair) == 0)
        }
    }

    @Test func theAgentHasUnixSocketsAndNoInternetOnes() async {
        await #expect(processExitsWith: .success) {
            confine(ConfinementProfile(.agent))
            #expect(socket(AF_UNIX, Self.stream, 0) >= 0)
            for family in [AF_INET, AF_INET6, AF_NETLINK] { #expect(socket(family, Self.datagram, 0) == -1) }
        }
    }

    @Test func itStartsThreadsButNoProcessAndCannotUndoItsConfinement() async {
        await #expect(processExitsWith: .success) {
            let state = confine(ConfinementProfile(.proxy, readable: ["/"]))
            var thread = pthread_t()
            var child = pid_t()
            var core = rlimit(rlim_cur: 1, rlim_max: 1)
            #expect(pthread_create(&thread, nil, { $0 }, nil) == 0)
            #expect(pthread_join(thread, nil) == 0)
            #expect(posix_spawn(&child, "/bin/true", nil, nil, [strdup("true"), nil], nil) != 0)
            #expect(execv("/bin/false", [strdup("false"), nil]) == -1)
            #expect(kill(getppid(), 0) == -1)
            #expect(kill(getpid(), 0) == 0)
            #expect(setrlimit(__rlimit_resource_t(RLIMIT_CORE.rawValue), &core) == -1)
            let status = ProcessStatus(of: "self")
            #expect(status?.hasSeccompFilter == true)
            #expect(status?.hasNoNewPrivileges == true)
            #expect(
                Set(state.gaps.keys) == [.landlock, .capabilities], "the earlier threads are admitted to")
        }
    }

    @Test(.needs(Prerequisite("Landlock in the kernel", if: hasLandlock)))
    func onlyTheGivenPathsCanBeUsed() async throws {
        let scratch = try Scratch()
        for name in ["keychain.key", "rules/a.yaml", "journal/old"] { try scratch.write(name, "text") }
        await #expect(processExitsWith: .success) { [path = scratch.path.text as String] in
            let file = FilePath(path).resolving
            confine(
                ConfinementProfile(
                    .proxy, readable: [file("rules"), file("absent")], writable: [file("journal")]))
            #expect(throws: Problem.self) { try file("keychain.key").read(limit: 9) }
            #expect(throws: Problem.self) { try file("rules/b.yaml").create([]) }
            #expect(link(file("keychain.key").text, file("journal/key").text) == -1)
            #expect(chmod(file("keychain.key").text, 0o666) == -1)
            #expect(truncate(file("keychain.key").text, 0) == -1)
            #expect(try file("rules/a.yaml").read(limit: 9).count == 4)
            try file("journal/old").replace(with: [0x21])
        }
        #expect(try scratch.read("journal/old") == "!")
        #expect(try scratch.read("keychain.key") == "text")
    }

    @Test func aReportCountsOnlyWhileItsProcessRuns() async throws {
        let scratch = try Scratch()
        await #expect(processExitsWith: .success) { [path = scratch.path.text as String] in
            confine(ConfinementProfile(.agent, readable: ["/"]), reportingIn: FilePath(path))
            let survey = SandboxSurvey(state: FilePath(path))
            #expect(survey.running.map(\.processID) == [getpid()])
            #expect(survey.findings.contains { $0.problem.message.hasPrefix("landlock is not in force") })
        }
        #expect(try scratch.path.children().count == 1)
        #expect(SandboxSurvey(state: scratch.path).running.isEmpty)
    }

    @Test func itCannotHaveADescriptorSignalAnotherProcess() async {
        await #expect(processExitsWith: .success) {
            var owner = getpid()
            let own = socket(AF_INET, Self.datagram, 0)
            #expect(fcntl(own, F_SETOWN, owner) == 0)
            #expect(ioctl(own, 0x8901, &owner) == 0)
            confine(ConfinementProfile(.proxy))
            #expect(fcntl(own, F_SETOWN, owner) == -1)
            #expect(ioctl(own, 0x8901, &owner) == -1)
            #expect(fcntl(own, F_SETFL, O_NONBLOCK) == 0)
        }
    }
}
