import Foundation
import Support
import TestSupport
import Testing

struct RekeyRaceTests {
    @Test func aGatewayThatStartsWhileARekeyAwaitsItsPassphraseGetsTheNewKeys() async throws {
        try await Lab.run { lab in
            let nginx = try lab.nginx(serving: lab.root.server("a.test"), clientsFrom: lab.root)
            let gateway = try lab.idleGateway()
            try gateway.importIdentity("bank", lab.root.issue("bank", as: .client))
            try gateway.configure("hosts: {a.test: {connect_to: \(nginx.address), identity: bank}}")
            try lab.scratch.shell("mkfifo words")
            let rekey = try Subprocess(
                [Project.binary.text, "keychain", "rekey", "--new-passphrase-file", "words"],
                in: lab.scratch.path)
            // This succeeds only once the command is reading the passphrase.
            var typist: Int32 = -1
            try rekey.waitWhileRunning(for: "the rekey to ask") {
                typist = open(lab.scratch["words"].text, O_WRONLY | O_NONBLOCK | O_CLOEXEC)
                return typist >= 0
            }
            try gateway.start()
            Descriptor(typist).writeLine("four long words here")
            close(typist)
            #expect(try rekey.wait().status == 0)
            #expect(try gateway.curl("https://a.test/").output == "hello CN=bank")
        }
    }

    /// The agent is held just before it unlocks, while it reads its device secret.
    @Test func aRekeyWaitsForAnAgentThatIsStarting() async throws {
        try await Lab.run { lab in
            try lab.succeed("init")
            try lab.succeed("keychain add a/b", input: "kept")
            try lab.scratch.shell("mkfifo slow.secret")
            try lab.scratch.write("slow.yaml", "keychain: {device_secret_file: slow.secret}")
            let agent = try Subprocess(
                [Project.binary.text, "agent", "--config", "slow.yaml"], in: lab.scratch.path)
            var source: Int32 = -1
            try agent.waitWhileRunning(for: "the agent to read its secret") {
                source = open(lab.scratch["slow.secret"].text, O_WRONLY | O_NONBLOCK | O_CLOEXEC)
                return source >= 0
            }
            let rekey = try Subprocess([Project.binary.text, "keychain", "rekey"], in: lab.scratch.path)
            try rekey.waitWhileRunning(for: "the new key") { lab.scratch["keychain.key.next"].exists }
            sleep(1)
            #expect(rekey.isRunning)
            Descriptor(source).writeLine(try lab.scratch.read("device.secret").trimmed)
            close(source)
            #expect(try rekey.wait().status == 0)
            #expect(try lab.succeed("keychain status").contains("running, unlocked"))
            #expect(try lab.succeed("keychain get a/b") == "kept")
        }
    }
}
