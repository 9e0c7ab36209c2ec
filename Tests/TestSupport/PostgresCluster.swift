import Foundation
import Support

/// A PostgreSQL server of the test's own, with the database `pingate` owned by the plain user `pingate`.
package final class PostgresCluster {
    package static let password = "p@ss w/ord'"

    package let url: String
    package let passwordFile: FilePath
    private let folder: Scratch
    package let port: UInt16?
    private let programs: String
    private var process: Subprocess?

    /// PostgreSQL does not run as root.
    private static let asItsUser =
        geteuid() == 0 ? ["setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"] : []

    /// It listens on loopback at `port`, or without one only on a Unix socket.
    package init(port: UInt16? = nil) throws {
        folder = try Scratch()
        self.port = port
        url =
            port.map { "postgres://pingate@127.0.0.1:\($0)/pingate" }
            ?? "postgres://pingate@/pingate?host=\(folder.path)"
        passwordFile = try folder.write("password", "\u{FEFF}\(Self.password)\r\n")
        programs = try folder.shell("ls -d /usr/lib/postgresql/*/bin | sort -V | tail -1").trimmed
        let user = Self.asItsUser.joined(separator: " ")
        try folder.write(
            "setup.sql",
            """
            CREATE USER pingate PASSWORD $$\(Self.password)$$
            CREATE DATABASE pingate OWNER pingate

            """)
        try folder.shell(
            """
            \(geteuid() == 0 ? "chown postgres ." : "")
            \(user) \(programs)/initdb -D data -U admin --no-sync --no-locale -E UTF8 -A trust
            echo 'local all all scram-sha-256' > data/pg_hba.conf
            echo 'host all all 127.0.0.1/32 scram-sha-256' >> data/pg_hba.conf
            \(user) \(programs)/postgres --single -F -D data postgres < setup.sql
            """)
        try start()
    }

    deinit { try? stop() }

    package func start() throws {
        let server = try Subprocess(
            Self.asItsUser + [
                "\(programs)/postgres", "-D", "data", "-F", "-k", folder.path.text, "-p",
                String(port ?? 5432),
                "-h", port == nil ? "" : "127.0.0.1", "-c", "shared_buffers=8MB",
            ], in: folder.path)
        process = server
        try waitUntil("PostgreSQL; it said: \(server.errors)") {
            server.errors.contains("ready to accept connections")
        }
    }

    /// Restarts it to take only TLS, with a client certificate from `authority` that names the user. That is
    /// enough for the user `admin`, while `pingate` must give its password too.
    package func requireTLS(serving served: Issued, clientsFrom authority: Issued) throws {
        try stop()
        try folder.write("server.pem", served.chainPEM + served.keyPEM)
        try folder.write("clients.pem", authority.certificate.pem)
        try folder.shell(
            """
            \(Self.asItsUser.joined(separator: " ")) install -m 600 server.pem clients.pem data
            printf '%s\\n' ssl=on "ssl_cert_file='server.pem'" "ssl_key_file='server.pem'" \
                "ssl_ca_file='clients.pem'" >> data/postgresql.conf
            echo 'hostssl all admin 127.0.0.1/32 cert' > data/pg_hba.conf
            echo 'hostssl all all 127.0.0.1/32 scram-sha-256 clientcert=verify-full' >> data/pg_hba.conf
            """)
        try start()
    }

    /// Restarts it, having run statements as its superuser in the database `pingate`, one on each line.
    package func administer(_ statements: String) throws {
        process?.send(signal: SIGINT)
        try process?.wait()
        try folder.write("setup.sql", statements + "\n")
        let user = Self.asItsUser.joined(separator: " ")
        try folder.shell("\(user) \(programs)/postgres --single -F -D data pingate < setup.sql")
        try start()
    }

    /// As a crash would: nothing under way is finished.
    package func stop() throws {
        process?.send(signal: SIGQUIT)
        try process?.wait()
    }

    @discardableResult
    package func sql(_ statement: String, at otherURL: String? = nil) throws -> String {
        let outcome = try folder.run(
            ["\(programs)/psql", "-XAtq", "-c", statement, otherURL ?? url],
            environment: ["PGPASSWORD": Self.password])
        guard outcome.status == 0 else { throw Problem("\(statement) failed: \(outcome)") }
        return outcome.output.trimmed
    }
}
