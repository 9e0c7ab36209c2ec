import Foundation
import PKI
import Support
import TestSupport
import Testing

/// The commands that follow a refused chain.
struct IncidentTests {
    /// A gateway that has passed a chain of `a.test` under one CA, and then refused one under the next.
    private struct Rotation {
        let gateway: Gateway
        let next: Issued
        let id: String
        let pinFile: String

        init(in lab: Lab) throws {
            let former = try lab.root.intermediate("Former CA")
            next = try lab.root.intermediate("Next CA")
            pinFile = "# The bank\r\nhosts:\r\n  a.test:\r\n    pins: {ca: [\(former.certificate.pin)]}"
            try lab.scratch.write("pins/my bank.yaml", pinFile)
            let before = try lab.origin(.init(serving: former.server("a.test")))
            let after = try lab.origin(.init(serving: next.server("a.test")))
            gateway = try lab.gateway(to: before)
            #expect(try gateway.fetch().status == 200)
            try gateway.reload("hosts: {a.test: {connect_to: \(after.address)}}")
            id = try gateway.expectRefusal(gateway.fetch(), 502, .pinMismatch).id
            try gateway.stop()
        }
    }

    @Test func acceptEditsOnlyWhatItMayAndOtherwisePrintsAPatch() async throws {
        try await Lab.run { lab in
            let rotation = try Rotation(in: lab)
            let unconfirmed = try lab.scratch.pingate("pins", "accept", rotation.id)
            #expect(unconfirmed.status == 1)
            #expect(unconfirmed.output.contains("new    CN=Next CA"), "\(unconfirmed)")
            #expect(unconfirmed.output.contains("known  CN=Lab Root"), "\(unconfirmed)")
            #expect(unconfirmed.errors.contains("confirm the new key with the partner"))

            try lab.scratch.shell("chmod 444 pins/*.yaml")
            let readOnly = try lab.scratch.pingate("pins", "accept", rotation.id, "--yes")
            #expect(readOnly.status == 1)
            #expect(readOnly.errors.contains("is read-only"), "\(readOnly)")
            try lab.scratch.shell("chmod 640 pins/*.yaml")
            let patch = try lab.scratch.pingate("pins", "accept", rotation.id, "--patch")
            #expect(patch.status == 0)
            #expect(patch.outputBytes == readOnly.outputBytes)
            #expect(try lab.scratch.read("pins/my bank.yaml") == rotation.pinFile)

            try lab.scratch.write("fix.patch", bytes: patch.outputBytes)
            try lab.scratch.shell("mkdir copy; cp -r pins copy; cd copy; git apply ../fix.patch")
            try lab.scratch.shell("mv pins/*.yaml linked.yaml; ln -s ../linked.yaml 'pins/my bank.yaml'")
            try rotation.gateway.succeed(["pins", "accept", rotation.id, "--yes"])
            #expect(try lab.scratch.read("linked.yaml") == lab.scratch.read("copy/pins/my bank.yaml"))
            #expect(try lab.scratch.shell("stat -c %a linked.yaml") == "640\n")
            #expect(
                try rotation.gateway.succeed(["pins", "accept", rotation.id]).contains("nothing to edit"))
        }
    }

    @Test func aStandbysNewRootIsAcceptedInTheTeamsOwnFile() async throws {
        try await Lab.run { lab in
            let newRoot = try Issued.root("New Root")
            let standby = try lab.origin(.init(serving: newRoot.intermediate("New CA").server("a.test")))
            let team = """
                hosts:
                  a.test:
                    connect_to: [127.0.0.1:\(try lab.reservePort()), \(standby.address)]  # the first is down
                    pins: {ca: ../root.pem}

                """
            try lab.scratch.write("teams/billing.yaml", team)
            try lab.scratch.write("confirmed.pem", newRoot.certificate.pem)
            try lab.scratch.write("namesake.pem", Issued.root("New Root").certificate.pem)
            let gateway = try lab.gateway("include: [teams/]")
            let own = try lab.scratch.read("pingate.yaml")
            let id = try gateway.expectRefusal(gateway.fetch(), 502, .untrustedRoot).id

            for other in ["root.pem", "namesake.pem"] {
                #expect(try lab.scratch.pingate("pins", "accept", id, "--yes", "--root", other).status == 1)
            }
            #expect(try lab.scratch.read("teams/billing.yaml") == team)
            #expect(try standby.sawNothing())

            try gateway.succeed(["pins", "accept", id, "--yes", "--root", "confirmed.pem"])
            try waitUntil("a reload") { gateway.logText.contains("\"reloaded\"") }
            #expect(try gateway.fetch().status == 200)
            #expect(try lab.scratch.read("pingate.yaml") == own)
            #expect(try lab.scratch.read("teams/billing.yaml").contains("]  # the first is down\n"))
            #expect(try lab.scratch["teams/certs"].children().count == 1)
        }
    }

    @Test func acceptRefusesAnyOtherFault() async throws {
        try await Lab.run { lab in
            let stranger = try Issued.root("Stranger").intermediate("Stranger CA")
            let origin = try lab.origin(.init(serving: stranger.server("b.test")))
            let gateway = try lab.gateway(
                "hosts: {a.test: {connect_to: \(origin.address)}, b.test: {action: deny}}")
            let before = try lab.scratch.read("pingate.yaml")
            let records = [
                try gateway.expectRefusal(gateway.fetch(), 502, .untrustedRoot),
                try gateway.expectRefusal(gateway.fetch("b.test:443"), 403, .denied),
            ]
            for (record, words) in zip(records, ["hostname-mismatch", "no pin or anchor can mend denied"]) {
                let outcome = try lab.scratch.pingate("pins", "accept", record.id, "--yes")
                #expect(outcome.status == 1)
                #expect(outcome.errors.contains(words), "\(outcome)")
            }
            #expect(try lab.scratch.pingate("pins", "accept", String(repeating: "0", count: 28)).status == 1)
            #expect(try lab.scratch.read("pingate.yaml") == before)
            #expect(!lab.scratch["certs"].exists)
            #expect(try origin.sawNothing())
        }
    }

    @Test func testSaysWhetherARefusedChainIsMendedAndLearnThatTheOldIsStale() async throws {
        try await Lab.run { lab in
            let rotation = try Rotation(in: lab)
            let gateway = rotation.gateway
            #expect(
                try gateway.succeed(["pins", "test"]).contains(
                    "a.test:443 would still be refused: pin-mismatch"))
            let learned = try lab.scratch.pingate("pins", "learn", "a.test")
            #expect(
                learned.output.contains(
                    "may be stale: since then the host has served one issued by CN=Next CA"))
            #expect(learned.errors.contains("may be stale"))

            let next = "pins: {ca: [\(rotation.next.certificate.pin), "
            try lab.scratch.write("next/my bank.yaml", rotation.pinFile.replacing("pins: {ca: [", with: next))
            try lab.scratch.write("chains.jsonl", gateway.succeed(["pins", "chains"]))
            try lab.scratch.write("violations.jsonl", gateway.succeed(["violations", "--json"]))
            try lab.scratch.shell("rm -r state")
            for file in ["chains.jsonl", "violations.jsonl"] {
                let output = try gateway.succeed(["pins", "test", "next", "--strict", "--chains", file])
                #expect(output.contains("a.test:443 is mended"), "\(output)")
            }
            let blind = try gateway.succeed(["pins", "test", "next"])
            #expect(blind == "Replayed no chain: this tested nothing\n")
            #expect(try lab.scratch.pingate("pins", "test", "next", "--strict").status == 1)
            let wrongFile = try lab.scratch.pingate("pins", "test", "--chains", "root.pem")
            #expect(wrongFile.status == 2)
            #expect(wrongFile.errors.contains("root.pem:1: this line is not a chain"))
        }
    }

    @Test func violationsFitsTheTerminalAndLosesNothing() async throws {
        try await Lab.run { lab in
            let rotation = try Rotation(in: lab)
            let inTerminal = """
                import fcntl, os, pty, struct, subprocess, sys, termios
                reading, terminal = pty.openpty()
                fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, int(sys.argv[1]), 0, 0))
                subprocess.run(sys.argv[2:], stdout=terminal, check=True, env={})
                os.write(terminal, b"\\0")
                text = b""
                while not text.endswith(b"\\0"): text += os.read(reading, 4096)
                print(text[:-1].decode().replace("\\r", ""))
                """
            for width in [60, 80, 180] {
                for view in [[], [rotation.id], ["--summary"]] {
                    let command = [
                        Lab.systemPython, "-c", inTerminal, "\(width)", Project.binary.text, "violations",
                    ]
                    let shown = try lab.scratch.run(command + view)
                    #expect(shown.output.split(separator: "\n").allSatisfy { $0.count <= width }, "\(shown)")
                    #expect(
                        shown.output.contains(view == ["--summary"] ? "pin-mismatch" : rotation.id),
                        "\(shown)")
                }
            }
            #expect(try rotation.gateway.succeed(["violations"]).split(separator: "\n").count == 2)
        }
    }

    @Test func probeSavesARuleUnderDefaultDenyAndGivesOneVerdict() async throws {
        try await Lab.run { lab in
            let bank = try Issued.root("Bank Root")
            var tls = Origin.TLS(serving: try bank.server("a.test"))
            tls.identity += bank.certificate.pem
            let origin = try lab.origin(tls)
            let gateway = try lab.idleGateway()
            let defaults = "defaults: {action: deny, anchors: root.pem, connect_to: \(origin.address)}"
            try gateway.configure(defaults)
            #expect(try lab.scratch.pingate("probe", "a.test").output.contains("refused: denied"))
            let rule = try gateway.succeed(["probe", "a.test", "--save", "certs"])
            #expect(try lab.scratch["certs"].children().count == 2)
            try gateway.configure(defaults + "\n" + rule)
            #expect(try gateway.succeed(["probe", "a.test"]).contains("\(bank.certificate.pin) (pinned)"))

            let refused = try lab.scratch.pingate("probe", "a.test", "--identity", "absent")
            #expect(refused.output.hasSuffix("refused: identity-unavailable\n"), "\(refused)")
            #expect(!refused.output.contains("trusted"))
            let misnamed = try lab.scratch.pingate("probe", "b.test", "--save", "other")
            #expect(misnamed.status == 1)
            #expect(!misnamed.output.contains("hosts:"))
            #expect(misnamed.errors.contains("because of hostname-mismatch"), "\(misnamed)")
            #expect(try origin.requests().isEmpty)
        }
    }
}
