import Foundation
import Support
import TestSupport
import Testing

@testable import Confinement

struct HostIntegrityTests {
    @Test(arguments: [
        "    -----BEGIN EC PRIVATE KEY-----", "via: http://user:hunter2@proxy.test:8080",
        "token: \"pkcs11:token=a?pin-value=1234\"", "# passphrase: hunter2", "billing: {password: hunter2}",
        "CLIENT_SECRET=hunter2", "prefix: \"Bearer 0123456789abcdefgh\"",
    ])
    func aPastedSecretIsNoticed(line: String) { #expect(WrittenSecrets.secret(in: line) != nil) }

    @Test(arguments: [
        "billing: {password: callers/billing}", "psp: {prefix: \"Bearer \", secret: psp/live}",
        "database: {url: \"postgres://pingate@db:5432/pingate\", password_file: db-password}",
        "-----BEGIN PUBLIC KEY-----", "device_secret_file: device.secret", "# keep the password elsewhere",
        "secret:   # see below", "token: \"pkcs11:token=a\"", "",
    ])
    func theNameOfASecretIsNot(line: String) { #expect(WrittenSecrets.secret(in: line) == nil) }

    @Test(
        arguments: [(0o600, nil), (0o440, .warning), (0o644, .unsafe), (0o620, .unsafe)]
            as [(mode_t, HostFinding.Severity?)])
    func aSecretsModeIsJudgedAtEachCall(mode: mode_t, severity: HostFinding.Severity?) throws {
        let scratch = try Scratch()
        let host = HostIntegrity(secrets: [try scratch.write("key", ""), scratch["absent"]], settings: [])
        chmod(scratch["key"].text, mode)
        #expect(host.findings().first { $0.check == .permissions }?.severity == severity)
        if severity == .unsafe { #expect(throws: Problem.self) { try host.requireSafe() } }
    }

    @Test func aTracerIsNamed() {
        let findings = ["0", "77"].map {
            ProcessStatus(Array("Name:\tx\nTracerPid:\t\($0)\n".utf8)).tracerFindings(in: "it")
        }
        #expect(findings[0].isEmpty)
        #expect(findings[1].first?.problem.message.contains("process 77") == true)
    }
}
