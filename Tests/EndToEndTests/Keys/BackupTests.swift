import Foundation
import PKI
import Support
import TestSupport
import Testing

struct BackupTests {
    private static let restore = "restore gateway.backup new --password-file pw"

    /// Leaves `gateway.backup` of a gateway that has an identity, a secret and one violation.
    @discardableResult
    private static func backUp(_ lab: Lab) throws -> Outcome {
        let gateway = try lab.gateway(
            identities: ["payments": lab.root.issue("payments", as: .client)],
            "hosts: {b.test: {action: deny}}")
        try lab.succeed("keychain add psp/live", input: "sk-live")
        try lab.succeed("keychain add a/local --protection after-first-unlock-this-device-only", input: "x")
        try gateway.expectRefusal(gateway.connect("b.test:443"), 403, .denied)
        try gateway.stop()
        try lab.scratch.write("pw", "correct horse\r\n")
        let outcome = try lab.command("backup gateway.backup --password-file pw")
        try #require(outcome.status == 0, "\(outcome)")
        return outcome
    }

    @Test func theGuideMakesAnotherFolderTheSameGateway() async throws {
        try await Lab.run { lab in
            let nginx = try lab.nginx(serving: lab.root.server("a.test"), clientsFrom: lab.root)
            try lab.scratch.write("pins/a.yaml", "hosts: {a.test: {pins: {ca: [../root.pem]}}}")
            let gateway = try lab.gateway(
                identities: ["payments": lab.root.issue("payments", as: .client)],
                """
                pin_files: [pins]
                hosts:
                  a.test: {connect_to: \(nginx.address), identity: payments}
                  b.test: {action: deny}
                """)
            try gateway.expectRefusal(gateway.connect("b.test:443"), 403, .denied)
            let script = try Page("docs/guides/restore.md").examples.map(\.text).joined()
            let typed = try lab.scratch.run(["sh", "-ec", script], environment: lab.typingEnvironment())
            try #require(typed.status == 0, "\(typed)")
            try gateway.stop()
            try lab.scratch.shell("rm -r state keychain.key device.secret root.pem pins")

            let restored = lab.keep(
                try Subprocess([Project.binary.text, "serve"], in: lab.scratch["restored"]))
            try restored.waitWhileRunning(for: "the gateway") { restored.errors.contains("\"serving\"") }
            #expect(try gateway.curl("https://a.test/").output == "hello CN=payments")
            #expect(try gateway.connect("b.test:443").status == 403)
            restored.send(signal: SIGTERM)
            try restored.wait()
            let verdict = try lab.command("journal verify --json --config restored/pingate.yaml").object
            #expect(verdict["ok"] as? Bool == true)
            #expect(verdict["records"] as? Int == 2)
        }
    }

    @Test func itsPasswordAloneOpensNoKeyAndItSaysWhatItLeavesOut() async throws {
        try await Lab.run { lab in
            let backup = try Self.backUp(lab)
            #expect(backup.errors.contains("keychain.key, which opens the keychain"))
            #expect(backup.errors.contains("\"a/local\", which is for this device only"))
            let restore = try lab.command(Self.restore)
            #expect(restore.errors.contains("put the keychain's key file at new/keychain.key"))
            #expect(try lab.command("keychain get psp/live --config new/pingate.yaml").status != 0)

            try lab.scratch.shell("cp keychain.key new/")
            #expect(try lab.succeed("keychain get psp/live --config new/pingate.yaml") == "sk-live")
            #expect(
                try lab.command("keychain get a/local --json --config new/pingate.yaml").codes == [1, -25300])
            try lab.succeed("keychain verify --config new/pingate.yaml")
        }
    }

    @Test func versionsTrailsAndIncludedFilesTravelAndDeclaredFilesAreNamed() async throws {
        try await Lab.run { lab in
            let gateway = try lab.idleGateway()
            for name in ["old", "new"] {
                let issued = try lab.root.issue(name, as: .client)
                try gateway.importIdentity("payments", issued)
                try lab.write(issued, as: "tls")
                try lab.succeed(
                    "identity import local tls.crt tls.key --protection after-first-unlock-this-device-only")
            }
            try lab.scratch.write("certs/bank.pem", Issued.root("Bank").chainPEM)
            try lab.scratch.write("teams/a.yaml", "hosts: {a.test: {anchors: [../certs/bank.pem]}}")
            try gateway.configure(
                """
                include: [teams/]
                identities: {payments: {renew: {command: ./issue}}, local: {certificate: tls.crt, key: tls.key}}
                secrets: {psp/live: {file: psp}}
                """)
            try lab.scratch.write("pw", "correct horse")
            let backup = try Document(parsing: lab.succeed("backup gateway.backup --password-file pw --json"))
            #expect(backup["items"].number == 2)
            #expect(
                backup["left_out"].items.compactMap(\.text) == [
                    "keychain.key, which opens the keychain",
                    "identity \"local\", which is for this device only",
                    "the command \"./issue\", which renews \"payments\"",
                    "tls.crt, which the identity \"local\" follows",
                    "tls.key, which the identity \"local\" follows",
                    "psp, which the secret \"psp/live\" follows",
                ])

            try lab.scratch.shell("mkdir new; cp keychain.key new/")
            try lab.succeed(Self.restore)
            try lab.succeed("check --config new/pingate.yaml")
            #expect(!lab.scratch["new/tls.key"].exists)
            #expect(
                try lab.succeed("identity rollback payments --config new/pingate.yaml").contains("CN=old"))
            let shown = try Document(
                parsing: lab.succeed("identity show payments --json --config new/pingate.yaml"))
            #expect(
                shown["trail"].items.compactMap { $0["action"].text } == ["import", "import", "rollback"])
        }
    }

    @Test func aRestoreThatFailsLeavesNothingAndOverwritesNothing() async throws {
        try await Lab.run { lab in
            try Self.backUp(lab)
            try lab.scratch.shell(
                """
                head -c -1 gateway.backup > cut.backup; echo wrong > bad-pw
                mkdir other-key; openssl rand -hex 32 > other-key/keychain.key
                mkdir -p taken/state; openssl rand -hex 32 > taken/state/journal.key
                """)
            let attempts = [
                ("cut.backup new --password-file pw", "cut short"),
                ("gateway.backup new --password-file bad-pw", "passphrase"),
                ("gateway.backup other-key --password-file pw", "does not open the backup's keychain"),
                ("gateway.backup taken --password-file pw", "journal.key exists already"),
                ("gateway.backup --password-file pw", "keychain.db exists already"),
                ("pingate.yaml new --password-file pw", "not a file that pingate sealed"),
            ]
            let survey = "find . -type d | sort; find . -type f | sort | xargs sha256sum"
            let before = try lab.scratch.shell(survey)
            for (arguments, reason) in attempts {
                let outcome = try lab.command("restore \(arguments)")
                #expect(outcome.status != 0, "\(arguments)")
                #expect(outcome.errors.contains(reason), "\(outcome)")
                #expect(try lab.scratch.shell(survey) == before, "\(arguments)")
            }
        }
    }

    @Test func aConfigurationThatIsThereSaysWhereTheStateGoes() async throws {
        try await Lab.run { lab in
            try Self.backUp(lab)
            try lab.scratch.write(
                "new/pingate.yaml", "state: ../elsewhere\nkeychain: {key_file: ../keychain.key}")
            let outcome = try lab.command(Self.restore + " --json")
            #expect(outcome.object["kept_configuration"] as? Bool == true)
            #expect(outcome.object["keychain_opened"] as? Bool == true)
            #expect(lab.scratch["elsewhere/keychain/keychain.db"].exists)
            #expect(try lab.succeed("violations --config new/pingate.yaml").contains("b.test"))
        }
    }

    @Test func aKilledRestoreIsWholeOrCanBeRunAgain() async throws {
        try await Lab.run { lab in
            try Self.backUp(lab)
            let milestones = [
                ".restoring", ".restoring/state/keychain", "hosts", "pingate.yaml", "ca.pem",
                "state/journal.key",
                "state/journal/journal.db", "state/keychain/keychain.db",
            ]
            for milestone in milestones {
                try lab.scratch.shell("rm -rf new; mkdir new; cp keychain.key new/")
                let arguments = Self.restore.split(separator: " ").map(String.init)
                let process = try Subprocess([Project.binary.text] + arguments, in: lab.scratch.path)
                while process.isRunning, !lab.scratch["new/\(milestone)"].exists { usleep(100) }
                process.send(signal: SIGKILL)
                try process.wait()
                if !lab.scratch["new/state/keychain/keychain.db"].exists { try lab.succeed(Self.restore) }
                #expect(try lab.succeed("identity list --config new/pingate.yaml").contains("payments"))
                #expect(try lab.succeed("violations --config new/pingate.yaml").contains("b.test"))
                try lab.succeed("journal verify --config new/pingate.yaml")
            }
        }
    }
}
