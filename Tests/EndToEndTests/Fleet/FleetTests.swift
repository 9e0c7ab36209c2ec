import Foundation
import PKI
import Support
import TestSupport
import Testing

struct FleetTests {
    /// Callers that each fetch a page and are refused a host, over and over, and print both statuses.
    private struct Load {
        let callers: [Subprocess]

        init(through port: UInt16, in lab: Lab) throws {
            let curl = "curl --disable -s -m 60 -o /dev/null --proxy 127.0.0.1:\(port) --cacert one/ca.pem"
            callers = try (1...3).map { caller in
                let script = """
                    for n in $(seq 3000); do [ ! -e stop ] || break
                        echo $(\(curl) -w '%{http_code}' https://a.test/) \
                             $(\(curl) -w '%{http_connect}' https://c\(caller)-$n.denied.test/)
                    done
                    """
                return try Subprocess(
                    ["sh", "-c", script], in: lab.scratch.path, environment: Lab.peerEnvironment)
            }
        }

        var rounds: [[Substring]] { callers.map { $0.output.split(separator: "\n") } }
        var failures: Int { rounds.joined().count { $0 != "200 403" } }

        func goOn() throws {
            let earlier = rounds.map(\.count)
            try waitUntil("more traffic") { zip(rounds, earlier).allSatisfy { $0.count >= $1 + 5 } }
        }
    }

    private func importIdentity(
        _ subject: String, on replica: Replica, in lab: Lab, config: String = "pingate.yaml"
    )
        throws
    {
        let issued = try lab.root.issue(subject, as: .client)
        try replica.succeed(
            "identity import payments \(lab.file(issued.chainPEM + issued.keyPEM))", config: config)
    }

    private func rules(for bank: Nginx) -> String {
        """
        workers: 1
        hosts: {a.test: {connect_to: \(bank.address), identity: payments}, "*.denied.test": {action: deny}}
        """
    }

    @Test func threeReplicasOutlastAKillAndARestartOfTheDatabaseUnderLoad() async throws {
        try await Lab.run { lab in
            let bank = try lab.nginx(serving: lab.root.server("a.test"), clientsFrom: lab.root)
            let database = try lab.postgres()
            let fleet = try lab.replicas(of: database, rules(for: bank))
            try fleet[0].succeed("init")
            try importIdentity("old", on: fleet[0], in: lab)
            #expect(try fleet[1].command("init").errors.contains("a replica needs no `init`"))
            for replica in fleet { try replica.start() }
            let load = try Load(through: lab.balancer(before: fleet), in: lab)
            try load.goOn()
            try importIdentity("new", on: fleet[1], in: lab)
            for replica in fleet { try replica.waitForAnswer("hello CN=new") }

            try database.stop()
            try load.goOn()
            for replica in fleet {
                #expect(try replica.connect(to: "\(replica.name).denied.test").status == 403)
            }
            let refusal = try fleet[0].command("keychain set a/b", input: "x")
            #expect(refusal.status == 2, "\(refusal)")
            #expect(refusal.errors.contains("cannot use the database"), "\(refusal)")
            for replica in fleet {
                try waitUntil("\(replica.name) to show its own") {
                    try replica.command("violations --host \(replica.name).denied.test").output.contains(
                        "denied")
                }
            }
            #expect(load.failures == 0)

            // It dies with violations that the database has not seen, and starts again without it.
            try fleet[2].end(by: SIGKILL)
            try load.goOn()
            let cut = load.failures
            #expect(cut <= load.callers.count)
            try fleet[2].start()
            try fleet[2].waitForAnswer("hello CN=new")
            try database.start()
            try importIdentity("newest", on: fleet[2], in: lab)
            for replica in fleet { try replica.waitForAnswer("hello CN=newest") }
            try load.goOn()
            try lab.scratch.write("stop", "")
            for caller in load.callers { try caller.wait() }
            #expect(load.failures == cut)

            for (replica, other) in zip(fleet, fleet.dropFirst() + fleet) {
                try waitUntil("the console of \(replica.name) to show another's violation") {
                    try replica.admin.get("/api/v1/violations?host=\(other.name).denied.test").body
                        .contains("\"kind\":\"denied\"")
                }
            }
            for replica in fleet { try replica.end(by: SIGTERM) }
            let arrived = try database.sql("SELECT id FROM pingate.violations").split(separator: "\n").map(
                String.init)
            let written = try fleet.flatMap { try $0.violations(config: "alone.yaml") }.map(\.id).sorted()
            #expect(arrived.sorted() == written)
            #expect(written.count > 30)
            for replica in fleet {
                #expect(try replica.violations().map(\.id).sorted() == written)
                #expect(!replica.log.contains("can still open"), "\(replica.log)")
                #expect(!replica.log.contains("process-ended"), "\(replica.log)")
                #expect(replica.log.contains("fleet-journal-recovered"))
            }
        }
    }

    @Test func oneCommandMovesAGatewayAndLeavesWhatIsForThisDevice() async throws {
        try await Lab.run { lab in
            let bank = try lab.nginx(serving: lab.root.server("a.test"), clientsFrom: lab.root)
            let database = try lab.postgres()
            let fleet = try lab.replicas(of: database, rules(for: bank))
            let old = fleet[0]
            let new = fleet[1]
            try old.succeed("init", config: "alone.yaml")
            try importIdentity("payments", on: old, in: lab, config: "alone.yaml")
            try old.succeed("keychain set psp/live", input: "sk_live_1234", config: "alone.yaml")
            try old.succeed(
                "keychain set mine/only --protection after-first-unlock-this-device-only", input: "x",
                config: "alone.yaml")
            try old.start("alone.yaml")
            try old.waitForAnswer("hello CN=payments")
            #expect(try old.connect(to: "x.denied.test").status == 403)
            #expect(try old.command("fleet move").errors.contains("running without the database"))
            try old.end(by: SIGTERM)
            #expect(try new.command("serve").errors.contains("pingate fleet move"))

            for _ in 1...2 {
                #expect(
                    try old.command("fleet move --json").object["kept_here"] as? [String] == ["mine/only"])
            }
            #expect(try new.succeed("keychain get psp/live") == "sk_live_1234")
            #expect(try new.command("keychain get mine/only").status == 1)
            #expect(try old.succeed("keychain get mine/only") == "x")
            #expect(try new.violations() == old.violations(config: "alone.yaml"))
            #expect(try new.violations().count == 1)
            #expect(try new.succeed("pins learn a.test").contains(lab.root.certificate.pin.description))
            let rows = try database.sql("SELECT encode(body, 'hex') FROM pingate.keychain_items")
            // The CA, the password, the identity and its history.
            #expect(rows.split(separator: "\n").count == 4)
            for word in ["sk_live", "payments"] { #expect(!rows.contains(Array(word.utf8).hex)) }

            try fleet[2].succeed("init", config: "alone.yaml")
            #expect(try fleet[2].command("fleet move").errors.contains("holds another keychain"))
            try lab.scratch.write("db-password", "wrong")
            let shut = try new.command("violations")
            #expect(shut.errors.contains("password authentication failed"))
            #expect(shut.output.contains("x.denied.test"))
        }
    }

    @Test func oneReplicaAtATimeRefreshesAToken() async throws {
        try await Lab.run { lab in
            let bank = try Authlib(in: lab)
            let client =
                "\(Authlib.basicClient), grant: device_code, device_url: \"https://auth.test/device\""
            let fleet = try lab.replicas(of: lab.postgres(), bank.yaml(client))
            try fleet[0].succeed("init")
            for replica in fleet { try replica.start() }
            try fleet[1].succeed("keychain set bank/client", input: Authlib.secret)
            try fleet[1].succeed("login bank")
            for replica in fleet { try replica.waitForAnswer("token 1", to: "/api") }

            try bank.revokeAccessTokens()
            try bank.set(["held": "/token"])
            let earlier = try bank.events("/api").count
            let wires = try fleet.map { try $0.begin("/api") }
            try bank.waitForEvents("/api", count: earlier + 3)
            try bank.set(["held": ""])
            #expect(try wires.map { try $0.response().body } == ["token 2", "token 2", "token 2"])
            #expect(try bank.events("/token").count { $0.form["refresh_token"] != nil } == 1)
        }
    }
}
