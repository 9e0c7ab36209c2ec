import Foundation
import Support
import TestSupport
import Testing

/// A process or a disk that neither fails nor answers.
struct HangTests {
    private func mutualTLS(in lab: Lab) throws -> (gateway: Gateway, rules: String) {
        let nginx = try lab.nginx(
            serving: lab.root.server("a.test"), clientsFrom: lab.root, "keepalive_timeout 0;")
        let rules = "hosts: {a.test: {connect_to: \(nginx.address), identity: payments}}"
        return (
            try lab.gateway(identities: ["payments": lab.root.issue("payments", as: .client)], rules), rules
        )
    }

    @Test(arguments: ["agent", "proxy"]) func aHungChildIsReplaced(role: String) async throws {
        try await Lab.run { lab in
            let gateway = try mutualTLS(in: lab).gateway
            let hung = try gateway.processID(of: role)
            try suspend(hung)
            try gateway.waitForLog("process-restarted")
            try waitUntil("traffic") { try gateway.curl("https://a.test/").output == "hello CN=payments" }
            let endings = gateway.log("process-ended")
            #expect(endings.map { $0["process"] as? String } == [role])
            #expect(endings.first?["ending"] as? String == "it gave no sign of life for 10s")
            #expect(kill(hung, 0) != 0)
        }
    }

    @Test func aHungFleetProcessIsReplaced() async throws {
        try await Lab.run { lab in
            let replica = try Replica("one", in: lab, of: lab.postgres(), "workers: 1")
            try replica.succeed("init")
            try replica.start()
            let supervisor = try #require(replica.process?.id)
            let children = try lab.scratch.shell("cat /proc/\(supervisor)/task/\(supervisor)/children")
            let fleet = try children.split(separator: " ").first {
                try lab.scratch.shell("cat /proc/\($0)/comm") == "pingate-fleet\n"
            }
            try suspend(#require(fleet.flatMap { pid_t($0) }))
            try replica.waitForLog("process-restarted")
            try replica.succeed("keychain add a/b", input: "stored through the new process")
        }
    }

    @Test func aGatewayThatWasSuspendedWholeKeepsItsChildren() async throws {
        try await Lab.run { lab in
            let gateway = try mutualTLS(in: lab).gateway
            let supervisor = try #require(gateway.process?.id)
            kill(-supervisor, SIGSTOP)
            sleep(11)
            // The supervisor goes first, and so finds its children silent.
            kill(supervisor, SIGCONT)
            sleep(1)
            kill(-supervisor, SIGCONT)
            #expect(try gateway.curl("https://a.test/").output == "hello CN=payments")
            #expect(gateway.log("process-ended").isEmpty)
        }
    }

    @Test func signalsDoNotWaitForAHungAgent() async throws {
        try await Lab.run { lab in
            let gateway = try mutualTLS(in: lab).gateway
            try suspend(gateway.processID(of: "agent"))
            #expect(try gateway.reload("hosts: {a.test: {action: deny}}"))
            #expect(try gateway.connect().status == 403)
            #expect(try gateway.stop()?.status == 0)
            #expect(gateway.log("process-ended").isEmpty)
        }
    }

    @Test func anAgentThatWasLateStillGetsTheNewRules() async throws {
        try await Lab.run { lab in
            let (gateway, rules) = try mutualTLS(in: lab)
            try gateway.importIdentity("second", lab.root.issue("second", as: .client))
            let agent = try gateway.processID(of: "agent")
            try suspend(agent)
            #expect(try gateway.reload(rules.replacing("payments", with: "second")))
            kill(agent, SIGCONT)
            try waitUntil("the new identity") {
                try gateway.curl("https://a.test/").output == "hello CN=second"
            }
        }
    }

    @Test func aGatewayStartsReloadsAndConnectsLaterWhenAStandaloneAgentHangs() async throws {
        try await Lab.run { lab in
            let nginx = try lab.nginx(serving: lab.root.server("a.test"))
            let gateway = try lab.idleGateway()
            try gateway.configure(
                "keychain: {agent_socket: agent.sock}\nhosts: {a.test: {connect_to: \(nginx.address)}}")
            let agent = try lab.startAgent()
            try suspend(agent.id)
            try gateway.start()
            try gateway.waitForLog("agent-absent")
            #expect(try gateway.reload())
            agent.send(signal: SIGCONT)
            try waitUntil("the agent's return") { try gateway.curl("https://a.test/").status == 0 }
        }
    }

    @Test func aStandaloneAgentFeedsTheWatchdogOfSystemd() async throws {
        try await Lab.run { lab in
            #expect(
                try Project.text(of: "packaging/systemd/pingate-agent.service").contains("\nWatchdogSec="))
            try lab.succeed("init")
            let socket = "@pingate-test-\(UUID())"
            let manager = try lab.peer("notices.py", socket)
            _ = try lab.startAgent(environment: ["NOTIFY_SOCKET": socket, "WATCHDOG_USEC": "10000000"])
            try waitUntil("heartbeats") { manager.output.ranges(of: "WATCHDOG=1").count >= 2 }
        }
    }

    /// A FIFO that nobody reads stalls its writer as a disk would.
    @Test func aStalledKeyUseLogStopsNoHandshake() async throws {
        try await Lab.run { lab in
            let gateway = try mutualTLS(in: lab).gateway
            try lab.scratch.shell("rm -f state/keychain/key-use.log; mkfifo state/keychain/key-use.log")
            #expect(try gateway.curl("https://a.test/").output == "hello CN=payments")
            #expect(try gateway.stop()?.status == 0)
            let lost = try #require(gateway.log("key-use-log-dropped").first?["count"] as? Int)
            #expect(lost >= 2)
        }
    }
}
