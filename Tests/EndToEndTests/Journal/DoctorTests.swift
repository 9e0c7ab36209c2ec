import Foundation
import Support
import TestSupport
import Testing

struct DoctorTests {
    struct Diagnosis: Decodable {
        struct Finding: Decodable {
            let check: String
            let severity: String
            let message: String
            let line: Int?
        }

        struct Kernel: Decodable {
            let landlockAbi: Int?
            let seccomp: Bool
        }

        struct Process: Decodable {
            let process: String
            let pid: Int
            let landlock: Bool
            let seccomp: Bool
            let undumpable: Bool
        }

        let ok: Bool
        let findings: [Finding]
        let kernel: Kernel
        let processes: [Process]

        var unsafeChecks: [String] { findings.filter { $0.severity == "unsafe" }.map(\.check) }

        init(in scratch: Scratch, environment: [String: String] = [:]) throws {
            let outcome = try scratch.pingate("doctor", "--json", environment: environment)
            self = try #require((outcome.output.decodedLines() as [Diagnosis]).first, "\(outcome)")
            #expect(outcome.status == (ok ? 0 : 1))
        }
    }

    @Test func aFreshGatewayIsSoundAndEachMistakeIsFound() throws {
        let scratch = try Scratch()
        try scratch.pingate("init")
        #expect(try Diagnosis(in: scratch).ok)
        #expect(
            try Diagnosis(in: scratch, environment: ["SSLKEYLOGFILE": "keys"]).unsafeChecks == [
                "tls-key-logging"
            ])
        #expect(
            try Diagnosis(in: scratch, environment: ["LD_PRELOAD": "libm.so.6"]).unsafeChecks == [
                "injected-libraries"
            ])
        try scratch.shell("chmod 644 keychain.key; chmod 755 state/keychain; chmod 777 pins")
        #expect(try Diagnosis(in: scratch).unsafeChecks == ["permissions", "permissions", "permissions"])
    }

    @Test func aSecretInABrokenConfigurationIsPlacedButNotShown() throws {
        let scratch = try Scratch()
        try scratch.write("pingate.yaml", "hosts:\n  a.test: {via: \"http://me:hunter2@proxy.test\"\n")
        #expect(
            try Diagnosis(in: scratch).findings.filter { $0.check == "secrets-in-config" }.map(\.line) == [2])
        #expect(try !"\(scratch.pingate("doctor"))".contains("hunter2"))
    }

    @Test func theRunningGatewayHasAllThatTheKernelOffers() async throws {
        try await Lab.run { lab in
            let gateway = try lab.gateway(environment: ["SSLKEYLOGFILE": "keys"], "")
            let diagnosis = try Diagnosis(in: lab.scratch)
            #expect(diagnosis.processes.map(\.process) == ["proxy", "agent"])
            for process in diagnosis.processes {
                #expect(process.undumpable)
                #expect(process.seccomp == diagnosis.kernel.seccomp)
                #expect(process.landlock == (diagnosis.kernel.landlockAbi != nil), "\(diagnosis.findings)")
            }
            #expect(diagnosis.unsafeChecks == ["tls-key-logging", "tls-key-logging"])
            try gateway.stop()
            #expect(try Diagnosis(in: lab.scratch).processes.isEmpty)
        }
    }
}
