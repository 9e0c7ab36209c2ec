import CPostgres
import Support

/// Where a fleet's database is, and how to get in.
package struct PostgresServer: Sendable {
    private static let defaults: [ConnectionParameter] = [
        ("application_name", "pingate"), ("connect_timeout", "5"), ("tcp_user_timeout", "15000"),
        ("gssencmode", "disable"), ("target_session_attrs", "read-write"),
    ]

    let parameters: [ConnectionParameter]
    /// The longest that libpq may rightly take to try an IPv6 and an IPv4 address of every server.
    let connectingTime: Duration
    /// What libpq may open for each connection: certificates, keys, and its password and service files.
    package let files: [FilePath]
    package let usesUnixSocket: Bool

    /// `systemRoots` is the bundle that `sslrootcert=system` stands for.
    package init(url: String, passwordFile: FilePath?, systemRoots: FilePath? = nil) throws(Problem) {
        let library = try LibPQ.load()
        guard let parsed = library.PQconninfoParse(url, nil) else {
            throw Problem(
                "`database.url` is not a URL that libpq understands",
                hint: "write it like postgres://pingate@db/pingate?sslmode=verify-full")
        }
        library.PQconninfoFree(parsed)
        let password = try passwordFile.map(Self.password(in:))
        let given =
            Self.defaults + [("dbname", url), ("client_encoding", "UTF8"), ("password", password ?? "")]
        let options = try ConnectionOptions(given, using: library)
        guard options["gssencmode"] != "require" else {
            throw Problem(
                "`database.url` requires Kerberos, which `serve` cannot use",
                hint: "replace gssencmode with sslmode=verify-full")
        }
        let settled: [ConnectionParameter] = [
            // The default is the account's name, which a confined process may be unable to look up.
            ("user", options["user"] ?? ""),
            // Without one, a command would ask its terminal for the password of an encrypted key. `serve` cannot.
            ("sslpassword", options["sslpassword"] ?? "none"),
        ]
        let trust = options["sslrootcert"] == "system" ? try Self.trusting(systemRoots, in: options) : []
        parameters = given + settled + trust
        files = try ConnectionOptions(parameters, using: library).files
        usesUnixSocket = options.usesUnixSocket
        let timeout = options["connect_timeout"].flatMap { UInt16(digits: $0) } ?? 0
        connectingTime = .seconds(Int(timeout) * 2 * options.serverCount)
    }

    /// What `sslrootcert=system` means to libpq 16. An older one takes it for a file's name, and unless told
    /// otherwise then checks nothing.
    private static func trusting(_ systemRoots: FilePath?, in options: ConnectionOptions) throws(Problem)
        -> [ConnectionParameter]
    {
        // `prefer` is an older libpq's default.
        guard ["prefer", "verify-full"].contains(options["sslmode"]) else {
            throw Problem(
                "sslrootcert=system with a weak sslmode would trust anyone who has a public certificate",
                hint: "put sslmode=verify-full in `database.url`")
        }
        guard let systemRoots else {
            throw Problem(
                "sslrootcert=system needs a bundle of root certificates, and this system has none",
                hint: "install the ca-certificates package, or set SSL_CERT_FILE to a bundle")
        }
        return [("sslrootcert", systemRoots.text), ("sslmode", "verify-full")]
    }

    /// The file's first line, without a byte order mark.
    private static func password(in file: FilePath) throws(Problem) -> String {
        let bytes = try file.read(limit: 4096).trimmingPrefix("\u{FEFF}".utf8)
        guard let text = String(validating: bytes, as: UTF8.self) else {
            throw Problem(
                "the password is not UTF-8 text", at: SourceLine(file: file), hint: "save it as UTF-8")
        }
        return String(text.prefix { !$0.isNewline })
    }
}
