import Foundation
import PKI
import Support
import TestSupport
import Testing

/// Whatever settings the commands accept, `serve` can use from its sandbox.
struct DatabaseSettingsTests {
    /// A command that finds `serve` running changes the keychain through its fleet process.
    private func expectServeUsesTheDatabase(_ replica: Replica, _ comment: Comment) throws {
        try replica.start()
        let change = try replica.command("keychain set a/b", input: UUID().uuidString)
        #expect(change.status == 0, "\(comment): \(change)")
        try replica.end(by: SIGTERM)
        #expect(!replica.log.contains("-failed"), "\(comment): \(replica.log)")
    }

    /// Writes the user's certificate and key under these names.
    private func writeClientFiles(_ certificate: String, _ key: String, in lab: Lab) throws {
        let client = try lab.root.issue("pingate", as: .client)
        try lab.scratch.write(certificate, client.chainPEM)
        chmod(try lab.scratch.write(key, client.keyPEM).text, 0o600)
    }

    @Test func libpqsFilesAreFoundInEveryWayThatItKnows() async throws {
        try await Lab.run { lab in
            let database = try lab.postgres()
            try database.requireTLS(serving: lab.root.server("db.test"), clientsFrom: lab.root)
            let port = try #require(database.port)
            let server = "postgres://pingate@db.test:\(port)/pingate?hostaddr=127.0.0.1"
            let replica = try Replica("one", in: lab, of: database, "workers: 1")
            let configuration = try lab.scratch.read("one/alone.yaml")
            func use(_ url: String, _ environment: [String: String]) throws {
                try lab.scratch.write("one/pingate.yaml", configuration + "database: {url: \"\(url)\"}")
                replica.environment = ["HOME": lab.scratch["homeless"].text].merging(environment) { $1 }
            }
            let root = lab.scratch["root.pem"].text
            try writeClientFiles("client.crt", "client.key", in: lab)
            let client = [
                "PGSSLCERT": lab.scratch["client.crt"].text, "PGSSLKEY": lab.scratch["client.key"].text,
                "PGPASSWORD": PostgresCluster.password,
            ]

            try use(server, client.merging(["PGSSLMODE": "verify-full", "PGSSLROOTCERT": root]) { $1 })
            try replica.succeed("init")
            try expectServeUsesTheDatabase(replica, "variables")

            try use(server + "&sslrootcert=system", client.merging(["SSL_CERT_FILE": root]) { $1 })
            try expectServeUsesTheDatabase(replica, "the system's roots")
            replica.environment["SSL_CERT_FILE"] = try lab.scratch.write(
                "stranger.pem", Issued.root("Stranger").certificate.pem
            ).text
            #expect(
                try replica.command("keychain set a/b", input: "x").errors.contains(
                    "certificate verify failed"))

            try writeClientFiles(
                "home/.postgresql/postgresql.crt", "home/.postgresql/postgresql.key", in: lab)
            try lab.scratch.write("home/.postgresql/root.crt", lab.root.certificate.pem)
            chmod(try lab.scratch.write("home/.pgpass", "*:*:*:*:\(PostgresCluster.password)\n").text, 0o600)
            try lab.scratch.write(
                "home/.pg_service.conf",
                "[fleet]\nhost=db.test\nhostaddr=127.0.0.1\nport=\(port)\nuser=pingate\nsslmode=verify-full\n"
            )
            try use("postgres:///pingate?service=fleet", ["HOME": lab.scratch["home"].text])
            try expectServeUsesTheDatabase(replica, "default files")
        }
    }

    @Test(arguments: [
        ("host=FOLDER", "Unix socket"),
        ("host=127.0.0.1,FOLDER", "Unix socket"),
        ("sslrootcert=system&sslmode=require", "weak sslmode"),
        ("gssencmode=require", "Kerberos"),
        ("service=nowhere", "definition of service \"nowhere\" not found"),
    ])
    func whatServeCannotUseIsRefusedByTheCommandsToo(option: String, words: String) async throws {
        try await Lab.run { lab in
            let query = option.replacing("FOLDER", with: lab.scratch.path.text)
            let url = "postgres://127.0.0.1:\(try lab.reservePort())/pingate?\(query)"
            try lab.succeed("init")
            try lab.scratch.write(
                "pingate.yaml",
                "listen: [{proxy: \"127.0.0.1:\(lab.reservePort())\"}]\ndatabase: {url: \"\(url)\"}")
            for command in ["fleet move", "serve"] {
                let outcome = try lab.command(command)
                #expect(outcome.status == 2, "\(outcome)")
                #expect(outcome.errors.contains(words), "\(outcome)")
            }
            let check = try lab.command("check --strict")
            #expect(check.status == 1, "\(check)")
            #expect(check.errors.contains(words), "\(check)")

            // A CI job may lack the gateway's variables and service file.
            try lab.scratch.shell("rm -r state")
            let elsewhere = try lab.command("check --strict")
            #expect(elsewhere.status == 0, "\(elsewhere)")
            #expect(elsewhere.errors.contains(words), "\(elsewhere)")
        }
    }

    @Test func aPasswordIsFollowedThroughTheLinksOfAMountedSecret() async throws {
        try await Lab.run { lab in
            let database = try lab.postgres()
            let replica = try Replica("one", in: lab, of: database, "workers: 1")
            try lab.scratch.shell(
                "mkdir ..1; mv db-password ..1; ln -s ..1 ..data; ln -s ..data/db-password db-password")
            try replica.succeed("init")
            try replica.start()

            try database.sql("ALTER USER pingate PASSWORD 'next'")
            try lab.scratch.write("..2/db-password", "next\n")
            try lab.scratch.shell("ln -s ..2 ..next; mv -T ..next ..data; rm -r ..1")
            try replica.waitForLog("process-restarted")
            #expect(try replica.command("keychain set a/b", input: "x").status == 0)
        }
    }

    @Test(.needs(.root)) func aPasswordInTheEnvironmentStaysOutOfTheProxy() async throws {
        try await Lab.run { lab in
            let gateway = try lab.gateway(environment: ["PGPASSWORD": "hunter2", "PGUSER": "me"], "")
            let proxy = try #require(gateway.log("serving").first?["proxy_pid"] as? Int)
            let variables = try lab.scratch.shell("tr '\\0' '\\n' < /proc/\(proxy)/environ | grep ^PG")
            #expect(variables.contains("PGUSER=me"))
            #expect(!variables.contains("hunter2"))
        }
    }

    @Test func theUserNeedsOnlyASchemaThatAnAdministratorMade() async throws {
        try await Lab.run { lab in
            let database = try lab.postgres()
            let replica = try Replica("one", in: lab, of: database, "workers: 1")
            try database.administer("ALTER DATABASE pingate OWNER TO admin")
            #expect(try replica.command("init").errors.contains("or else the schema `pingate`"))
            try database.administer("CREATE SCHEMA pingate\nGRANT USAGE, CREATE ON SCHEMA pingate TO pingate")
            try replica.succeed("init")
            try expectServeUsesTheDatabase(replica, "an administrator's schema")
        }
    }

    /// The pool has one connection, so whoever comes next gets the one that pingate used.
    @Test func aPoolerInTransactionModeWorksAndIsLeftWithNoSetting() async throws {
        try await Lab.run { lab in
            let database = try lab.postgres()
            let pooled = try lab.pooler(before: database)
            let fleet = try lab.replicas(of: database, "workers: 1\nhosts: {x.test: {action: deny}}").prefix(
                2)
            for replica in fleet { try replica.replace(database.url, with: pooled) }
            try fleet[0].succeed("init")
            for replica in fleet { try replica.start() }
            try fleet[1].succeed("keychain set a/b", input: "pooled")
            #expect(try fleet[0].connect(to: "x.test").status == 403)
            try waitUntil("the item") { try fleet[0].command("keychain get a/b").output == "pooled" }
            try waitUntil("the violation") { try fleet[1].violations().count == 1 }

            let leftOver = """
                SELECT name FROM pg_settings WHERE source = 'session' AND name LIKE '%timeout'
                UNION SELECT locktype FROM pg_locks WHERE locktype = 'advisory'
                """
            #expect(try database.sql(leftOver, at: pooled) == "")
            for replica in fleet { #expect(!replica.log.contains("-failed"), "\(replica.log)") }
        }
    }
}

extension Lab {
    /// PgBouncer in transaction mode, with one connection to the database. Returns its URL.
    fileprivate func pooler(before database: PostgresCluster) throws -> String {
        let port = try reservePort()
        try scratch.write("pooler-users", "\"pingate\" \"\(PostgresCluster.password)\"\n")
        try scratch.write(
            "pooler.ini",
            """
            [databases]
            pingate = host=127.0.0.1 port=\(try #require(database.port))
            [pgbouncer]
            listen_addr = 127.0.0.1
            listen_port = \(port)
            unix_socket_dir =
            auth_type = scram-sha-256
            auth_file = pooler-users
            pool_mode = transaction
            default_pool_size = 1
            \(geteuid() == 0 ? "user = postgres" : "")

            """)
        let process = keep(try Subprocess(["/usr/sbin/pgbouncer", "pooler.ini"], in: scratch.path))
        try process.waitWhileRunning(for: "PgBouncer to listen") { process.errors.contains("process up") }
        return "postgres://pingate@127.0.0.1:\(port)/pingate"
    }
}
