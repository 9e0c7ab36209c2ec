import Foundation
import Support
import TestSupport

/// A gateway in a folder of its own. All of a lab's replicas share its `keychain.key` and `db-password`.
final class Replica {
    let name: String
    let port: UInt16
    let admin: Admin
    private(set) var process: Subprocess?
    /// What `serve` and the commands have in their environment.
    var environment: [String: String] = [:]
    private unowned let lab: Lab

    /// `alone.yaml` beside its configuration is the same without `database`.
    init(_ name: String, in lab: Lab, of database: PostgresCluster, _ yaml: String) throws {
        self.name = name
        self.lab = lab
        port = try lab.reservePort()
        admin = Admin(port: try lab.reservePort())
        let alone = """
            listen: [{proxy: "127.0.0.1:\(port)"}]
            \(admin.setting)
            keychain: {key_file: ../keychain.key}
            defaults: {action: allow, anchors: [../root.pem]}
            dns: {servers: ["127.0.0.1:\(lab.dns.port)"]}
            probe_interval: off
            \(yaml)

            """
        try lab.scratch.write("db-password", PostgresCluster.password)
        try lab.scratch.write("\(name)/alone.yaml", alone)
        try lab.scratch.write(
            "\(name)/pingate.yaml",
            alone + "database: {url: \"\(database.url)\", password_file: ../db-password}")
        lab.keep(self)
    }

    /// Rewrites part of its configuration.
    func replace(_ old: String, with new: String) throws {
        let file = "\(name)/pingate.yaml"
        try lab.scratch.write(file, try lab.scratch.read(file).replacing(old, with: new))
    }

    var log: String { process?.errors ?? "" }

    func start(_ config: String = "pingate.yaml", under wrapper: [String] = []) throws {
        process = try Subprocess(
            wrapper + [Project.binary.text, "serve", "--config", config], in: lab.scratch[name],
            environment: environment)
        try waitForLog("serving")
    }

    func waitForLog(_ event: String) throws {
        try process?.waitWhileRunning(for: event) { log.contains("\"\(event)\"") }
    }

    func end(by signal: Int32) throws {
        guard let process else { return }
        kill(-process.id, signal)
        try process.wait()
    }

    func command(_ line: String, input: String = "") throws -> Outcome {
        try lab.command("\(line) --config \(name)/pingate.yaml", input: input, environment: environment)
    }

    @discardableResult
    func succeed(_ line: String, input: String = "", config: String = "pingate.yaml") throws -> String {
        try lab.succeed("\(line) --config \(name)/\(config)", input: input, environment: environment)
    }

    func violations(config: String = "pingate.yaml") throws -> [Gateway.Record] {
        try succeed("violations --json", config: config).decodedLines()
    }

    func connect(to host: String, on wire: Wire? = nil) throws -> Message {
        let wire = try wire ?? Wire(port: port)
        try wire.send("CONNECT \(host):443 HTTP/1.1\r\nHost: \(host):443\r\n\r\n")
        return try wire.head()
    }

    /// Sends a request to `a.test`, trusting the first replica's CA, and leaves its answer to be read.
    func begin(_ target: String = "/") throws -> Wire {
        let wire = try Wire(port: port)
        let answer = try connect(to: "a.test", on: wire)
        guard answer.status == 200 else { throw Problem("CONNECT got \(answer)\n\(log)") }
        try wire.startTLS(serverName: "a.test", anchors: lab.scratch["one/ca.pem"])
        try wire.send("GET \(target) HTTP/1.1\r\nHost: a.test\r\n\r\n")
        return wire
    }

    func waitForAnswer(_ body: String, to target: String = "/") throws {
        try waitUntil("\(name) to answer \(body): \(log)") {
            usleep(50_000)
            return try begin(target).response().body == body
        }
    }
}

extension Lab {
    func postgres() throws -> PostgresCluster { keep(try PostgresCluster(port: reservePort())) }

    func replicas(of database: PostgresCluster, _ yaml: String) throws -> [Replica] {
        try ["one", "two", "three"].map { try Replica($0, in: self, of: database, yaml) }
    }

    /// HAProxy before the replicas, as docs/fleet.md sets it up. Returns its port.
    func balancer(before replicas: [Replica]) throws -> UInt16 {
        let port = try reservePort()
        let servers = replicas.map {
            "server \($0.name) 127.0.0.1:\($0.port) check port \($0.admin.port) inter 1s"
        }
        try scratch.write(
            "haproxy.cfg",
            """
            global
                maxconn 100
            listen pingate
                bind 127.0.0.1:\(port)
                mode tcp
                balance roundrobin
                option httpchk GET /readyz
                option redispatch 1
                timeout connect 5s
                timeout check 30s
                timeout client 1h
                timeout server 1h
                \(servers.joined(separator: "\n"))

            """)
        let process = keep(
            try Subprocess(["/usr/sbin/haproxy", "-db", "-f", "haproxy.cfg"], in: scratch.path))
        try process.waitWhileRunning(for: "HAProxy to listen") { (try? Wire(port: port)) != nil }
        return port
    }
}
