import Foundation
import Support
import TestSupport
import Testing

struct SystemdTests {
    /// A unit's commands, run with the variables and credentials that systemd would give them.
    private final class Service {
        private let stage: Stage
        private let lines: [Substring]
        private var environment: [String: String] = [:]
        private let manager: Subprocess
        private var main: Subprocess?

        init(_ name: String, on stage: Stage, notifying socket: String) throws {
            self.stage = stage
            lines = try Project.text(of: "packaging/systemd/\(name).service").split(separator: "\n")
            manager = try stage.lab.peer("notices.py", stage.localised(socket, in: "host"))
            environment = ["NOTIFY_SOCKET": socket, "CREDENTIALS_DIRECTORY": "/run/credentials/\(name)"]
            for parts in values(of: "Environment").map({ $0.components(separatedBy: "=") }) {
                environment[parts[0]] = parts[1]
            }
            for parts in values(of: "LoadCredential").map({ $0.components(separatedBy: ":") }) {
                let source = stage.lab.scratch["host" + parts[1]]
                try stage.copy(source, to: "/run/credentials/\(name)/\(parts[0])", in: "host")
                // Only root could read it there.
                unlink(source.text)
            }
        }

        func start() throws {
            main = try run(#require(values(of: "ExecStart").first))
            environment["MAINPID"] = main.map { String($0.id) }
            try expectNotice("READY=1")
        }

        func reload() throws -> Bool {
            try values(of: "ExecReload").allSatisfy { try run($0).wait().status == 0 }
        }

        func stop() throws {
            main?.send(signal: SIGTERM)
            try main?.succeed()
        }

        func expectNotice(_ text: String) throws {
            try waitUntil("\(text) from a service that said \(main?.errors ?? "")") {
                manager.output.contains(text)
            }
        }

        private func run(_ command: String) throws -> Subprocess {
            let line = command.replacing("/usr/bin/", with: "").replacing("$$", with: "$")
            return try stage.start(["sh", "-c", "exec " + line], in: "host", environment: environment)
        }

        private func values(of key: String) -> [String] {
            lines.filter { $0.hasPrefix(key + "=") }.map { String($0.dropFirst(key.count + 1)) }
        }
    }

    @Test func theUnitsBecomeReadyReloadAndStop() async throws {
        try await Lab.run { lab in
            let stage = try Stage(in: lab)
            let bank = try lab.nginx(serving: lab.root.server("a.test"), clientsFrom: lab.root)
            let shipped = try Project.text(of: "packaging/pingate.yaml").replacing(
                "[pingate]", with: "[\(getuid())]")
            func configure(_ more: String) throws {
                try lab.scratch.write(
                    "host/etc/pingate/pingate.yaml",
                    stage.localised(shipped, in: "host") + stage.isolation + more)
            }
            try configure("")
            try lab.scratch["host/run/pingate-keys"].createFolder()
            try lab.succeed("init host/etc/pingate")
            let agent = try Service("pingate-agent", on: stage, notifying: "@pingate-test-\(UUID())")
            let gateway = try Service("pingate", on: stage, notifying: "/run/notify")
            try agent.start()
            try gateway.start()

            try configure("hosts: [")
            #expect(try !gateway.reload())
            try gateway.expectNotice("STATUS=Serving the last good rules")
            try lab.write(lab.root.issue("payments", as: .client), as: "new")
            try configure(
                "hosts: {a.test: {identity: payments, connect_to: \(bank.address), anchors: \(lab.scratch["root.pem"])}}"
            )
            let config = "--config host/etc/pingate/pingate.yaml"
            try lab.succeed("identity import payments new.crt new.key \(config)")
            #expect(try agent.reload())
            #expect(try gateway.reload())
            try gateway.expectNotice("STATUS=Serving generation")
            #expect(try lab.succeed("run \(config) -- curl -sS https://a.test/") == "hello CN=payments")

            try gateway.stop()
            try gateway.expectNotice("STOPPING=1")
            try agent.stop()
        }
    }
}
