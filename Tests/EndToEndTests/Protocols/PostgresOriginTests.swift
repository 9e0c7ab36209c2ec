import Foundation
import Support
import TestSupport
import Testing

/// psql, through a `tunnel` listener, to a PostgreSQL that requires a client certificate.
struct PostgresOriginTests {
    /// The server as `db.test`, and a gateway that has an identity for each of its users.
    private struct Site {
        let lab: Lab
        let gateway: Gateway
        private let serverPort: UInt16
        private let tunnelPort: UInt16

        init(in lab: Lab) throws {
            self.lab = lab
            serverPort = try lab.reservePort()
            tunnelPort = try lab.reservePort()
            try lab.keep(PostgresCluster(port: serverPort))
                .requireTLS(serving: lab.root.server("db.test"), clientsFrom: lab.root)
            gateway = try lab.idleGateway()
            for user in ["pingate", "admin"] {
                try gateway.importIdentity(user, lab.root.issue(user, as: .client))
            }
        }

        func rules(_ settings: String) -> String {
            """
            listen: [{tunnel: "127.0.0.1:\(tunnelPort)", to: "db.test:5432"}]
            hosts: {db.test: {protocol: postgres, connect_to: "127.0.0.1:\(serverPort)", \(settings)}}
            """
        }

        func psql(_ statement: String, _ options: String = "", password: String = PostgresCluster.password)
            throws -> Subprocess
        {
            let target = "host=127.0.0.1 port=\(tunnelPort) dbname=pingate user=pingate \(options)"
            return try Subprocess(
                ["psql", "-XAtw", "-c", statement, target], in: lab.scratch.path,
                environment: ["PGPASSWORD": password, "HOME": lab.scratch.path.text])
        }
    }

    private static let ownCertificate = "SELECT client_dn FROM pg_stat_ssl WHERE pid = pg_backend_pid()"

    @Test func psqlLogsInBySCRAMOrByTheCertificateAndCanCancel() async throws {
        try await Lab.run { lab in
            let site = try Site(in: lab)
            try site.gateway.configure(site.rules("identity: pingate"))
            try site.gateway.start()
            for options in ["", "sslmode=disable"] {
                let outcome = try site.psql(Self.ownCertificate, options).wait()
                #expect(outcome.output == "/CN=pingate\n", "\(outcome)")
            }
            #expect(try site.psql("SELECT repeat('x', 2000000)").wait().outputBytes.count == 2_000_001)
            let guess = try site.psql("SELECT 1", password: "guess").wait()
            #expect(guess.errors.contains("password authentication failed"))
            let insistent = try site.psql("SELECT 1", "sslmode=require").wait()
            #expect(insistent.errors.contains("server does not support SSL"))

            // A cancellation comes on a connection of its own, which asks for no encryption.
            let sleeper = try site.psql("SELECT pg_sleep(100)")
            let sleeping = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
            try sleeper.waitWhileRunning(for: "the query") { try site.psql(sleeping).wait().output == "1\n" }
            sleeper.send(signal: SIGINT)
            #expect(try sleeper.wait().errors.contains("canceling statement"))

            #expect(try site.gateway.reload(site.rules("identity: admin")))
            let admin = try site.psql(Self.ownCertificate, "user=admin", password: "").wait()
            #expect(admin.output == "/CN=admin\n", "\(admin)")
        }
    }

    @Test func pinsHoldForCallersTheProbeAndTheMonitor() async throws {
        try await Lab.run { lab in
            let site = try Site(in: lab)
            try site.gateway.configure(
                site.rules("identity: pingate, pins: {ca: \(lab.root.certificate.pin)}"))
            let probe = try site.gateway.succeed(["probe", "db.test:5432", "--json"])
            let report = try #require(JSONSerialization.jsonObject(with: Data(probe.utf8)) as? [String: Any])
            #expect(report["trusted"] as? Bool == true)
            #expect(report["identity_requested"] as? Bool == true)

            let stranger = try Issued.root("Stranger").certificate.pin
            try site.gateway.configure(
                site.rules("identity: pingate, pins: {ca: \(stranger)}") + "\nprobe_interval: 1s")
            try site.gateway.start()
            let warning = try #require(site.gateway.waitForLog("pin-warning").first)
            #expect(warning["port"] as? Int == 5432)
            #expect((warning["detail"] as? String ?? "").contains("pin-mismatch"))

            #expect(try site.psql("CREATE TABLE reached ()").wait().status == 2)
            #expect(try site.gateway.violations(atLeast: 1).map(\.kind) == ["pin-mismatch"])
            #expect(try site.gateway.reload(site.rules("identity: pingate")))
            #expect(try site.psql("SELECT to_regclass('reached') IS NULL").wait().output == "t\n")
        }
    }
}
