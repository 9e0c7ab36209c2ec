import Foundation
import PKI
import Support
import TestSupport
import Testing

struct FleetAgentTests {
    /// Three replicas whose keychain has the identity `payments`, and the rules to present it to a bank.
    private func fleet(in lab: Lab) throws -> [Replica] {
        let bank = try lab.nginx(serving: lab.root.server("a.test"), clientsFrom: lab.root)
        let fleet = try lab.replicas(
            of: lab.postgres(),
            "workers: 1\nhosts: {a.test: {connect_to: \(bank.address), identity: payments}}")
        try fleet[0].succeed("init")
        try importIdentity("old", on: fleet[0], in: lab)
        return fleet
    }

    private func importIdentity(_ subject: String, on replica: Replica, in lab: Lab) throws {
        let issued = try lab.root.issue(subject, as: .client)
        try replica.succeed("identity import payments \(lab.file(issued.chainPEM + issued.keyPEM))")
    }

    @Test func eachReplicaFollowsARekeyOnceItHasTheNewKey() async throws {
        try await Lab.run { lab in
            let fleet = try fleet(in: lab)
            let running = fleet[1]
            let stopped = fleet[2]
            for replica in [running, stopped] {
                try lab.scratch.shell("cp keychain.key \(replica.name)")
                try replica.replace("../keychain.key", with: "keychain.key")
            }
            try stopped.succeed("fleet join")
            try stopped.succeed(
                "keychain set mine/only --protection when-unlocked-this-device-only", input: "x")
            try fleet[0].start()
            try running.start()

            #expect(try fleet[0].command("keychain rekey").errors.contains("every other replica"))
            try importIdentity("new", on: fleet[0], in: lab)
            try fleet[0].waitForAnswer("hello CN=new")
            try running.waitForLog("fleet-keychain-failed")
            #expect(try running.begin().response().body == "hello CN=old")
            #expect(
                try running.command("keychain set a/b", input: "x").errors.contains("lacks the new key file"))

            try lab.scratch.shell("cp keychain.key two; cp keychain.key three")
            try running.waitForAnswer("hello CN=new")
            #expect(!running.log.contains("process-ended"))
            try stopped.start()
            #expect(try stopped.begin().response().body == "hello CN=new")
            #expect(try stopped.succeed("keychain get mine/only") == "x")
        }
    }

    @Test func anAgentThatRunsByItselfFollowsTheFleetAcrossAHandOver() async throws {
        try await Lab.run { lab in
            let fleet = try fleet(in: lab)
            let replica = fleet[1]
            try replica.replace("keychain: {", with: "keychain: {agent_socket: agent.sock, ")
            #expect(try replica.command("agent").errors.contains("pingate fleet join"))
            try replica.succeed("fleet join")
            #expect(try lab.scratch.read("two/ca.pem") == lab.scratch.read("one/ca.pem"))
            _ = try lab.startAgent(environment: ["PINGATE_CONFIG": "two/pingate.yaml"])
            try replica.start()
            try importIdentity("new", on: fleet[0], in: lab)
            try replica.waitForAnswer("hello CN=new")

            let predecessor = try #require(replica.process)
            defer { kill(-predecessor.id, SIGKILL) }
            predecessor.send(signal: SIGUSR2)
            try predecessor.succeed()
            try replica.succeed("keychain set a/b", input: "from two")
            #expect(try fleet[0].succeed("keychain get a/b") == "from two")

            let words = try lab.scratch.write("words", "four long words here")
            try fleet[0].succeed("keychain rekey --new-passphrase-file \(words)")
            try waitUntil("the agent to notice") {
                try replica.command("keychain set a/b", input: "x").status != 0
            }
            replica.environment = ["PINGATE_PASSPHRASE_FILE": words.text]
            try replica.succeed("keychain unlock")
            try replica.succeed("keychain set a/b", input: "rekeyed")
        }
    }

    @Test(.needs(.root)) func onlyTheAgentsUserIsAnsweredByTheFleetProcess() async throws {
        try await Lab.run { lab in
            let replica = try Replica("one", in: lab, of: lab.postgres(), "workers: 1")
            try replica.replace("keychain: {", with: "keychain: {agent_socket: run/agent.sock, ")
            try replica.succeed("init")
            try lab.scratch.shell("install -d -o 60001 one/run")
            try replica.start()
            func answerKind(for user: Int) throws -> String {
                let ask = """
                    import os, socket, struct
                    os.chdir("one/state/fleet")
                    os.setuid(\(user))
                    fleet = socket.socket(socket.AF_UNIX)
                    fleet.connect("serving")
                    try: fleet.sendall(struct.pack(">BBII", 1, 1, 1, 0))
                    except BrokenPipeError: pass
                    print({2: "answer", 3: "failure"}[fleet.recv(2)[1]])
                    """
                return try lab.scratch.run([Lab.systemPython, "-c", ask]).output.trimmed
            }
            #expect(try answerKind(for: 60001) == "answer")
            #expect(try answerKind(for: 60002) == "failure")
        }
    }
}
