import Foundation
import Support
import TestSupport
import Testing

@Suite struct StandaloneAgentTests {
    /// The gateway has no keychain of its own: its `state` is elsewhere, and the key file is gone.
    @Test func aGatewaySignsThroughAnAgentThatRunsByItself() async throws {
        try await Lab.run { lab in
            let nginx = try lab.nginx(serving: try lab.root.server("a.test", "b.test"), clientsFrom: lab.root)
            let gateway = try lab.idleGateway()
            for name in ["first", "second"] {
                try gateway.importIdentity(name, try lab.root.issue(name, as: .client))
            }
            let socket = "keychain: {agent_socket: agent.sock}\n"
            try lab.scratch.write("pingate.yaml", socket + "hosts: {a.test: {identity: first}}")
            let agent = try lab.startAgent()
            try lab.scratch.shell("rm keychain.key")
            try gateway.configure(
                socket + """
                    state: elsewhere
                    hosts:
                      a.test: {connect_to: \(nginx.address), identity: first}
                      b.test: {connect_to: \(nginx.address), identity: second}
                    """)
            try gateway.start()
            #expect(try gateway.curl("https://a.test/").output == "hello CN=first")
            try gateway.expectRefusal(try gateway.connect("b.test:443"), 503, .identityUnavailable)
            #expect(try nginx.requests().count == 1)

            try lab.succeed("agent reload")
            try waitUntil("the second identity") {
                try gateway.curl("https://b.test/").output == "hello CN=second"
            }
            agent.send(signal: SIGTERM)
            try agent.wait()
            #expect(try lab.command("keychain list --json").codes == [2, -25294])
        }
    }

    @Test func aCallerIsRefusedOnceTheAgentHasStayedAway() async throws {
        try await Lab.run { lab in
            let origin = try lab.origin(.init(serving: lab.root.server("a.test"), clientsFrom: lab.root))
            let gateway = try lab.idleGateway()
            try gateway.importIdentity("payments", try lab.root.issue("payments", as: .client))
            try gateway.configure(
                """
                keychain: {agent_socket: agent.sock}
                hosts: {a.test: {connect_to: \(origin.address), identity: payments}}
                """)
            let agent = try lab.startAgent()
            try gateway.start()
            agent.send(signal: SIGTERM)
            try agent.wait()
            try gateway.expectRefusal(try gateway.connect("a.test:443"), 503, .identityUnavailable)
            #expect(try origin.sawNothing())
        }
    }

    @Test func aRequestOfVeryManyValuesIsRefusedAndTheAgentGoesOn() async throws {
        try await Lab.run { lab in
            try lab.succeed("init")
            let agent = try lab.startAgent()
            let send = """
                import socket, struct
                def text(value): return struct.pack(">I", len(value)) + value
                item = text(b"key") + bytes(4) + text(b"gateway") + text(b"when-unlocked") + b"\\0\\1" + bytes(26)
                body = struct.pack(">qI", 41, 30000) + item * 30000 + bytes(1)
                agent = socket.socket(socket.AF_UNIX)
                agent.connect("state/keychain/agent.sock")
                agent.sendall(struct.pack(">BBII", 1, 1, 1, len(body)) + body)
                print(agent.recv(4096))
                """
            #expect(
                try lab.scratch.run([Lab.python, "-c", send]).output.contains("no item can be in the group"))
            #expect(try lab.succeed("keychain status").contains("running, unlocked"))
            #expect(agent.isRunning)
        }
    }

    @Test func checkAsksTheAgentWhenItHasNoPassphrase() async throws {
        try await Lab.run { lab in
            let environment = [
                "PINGATE_PASSPHRASE_FILE": try lab.scratch.write("words", "four long words here").text
            ]
            try lab.succeed("init", environment: environment)
            try lab.scratch.write("pingate.yaml", "hosts: {a.test: {identity: absent}}")
            #expect(try lab.command("check").errors.contains("were not checked"))
            _ = try lab.startAgent(environment: environment)
            #expect(try lab.command("check").errors.contains("has no identity \"absent\""))
        }
    }
}
