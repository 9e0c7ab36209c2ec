import CPostgres
import Glibc
import Support

/// The options that libpq would connect with: those of the URL, completed from a service file, its
/// environment variables and its defaults.
struct ConnectionOptions {
    private var values: [String: String] = [:]

    init(_ parameters: [ConnectionParameter], using library: LibPQ) throws(Problem) {
        // libpq completes the options only for a connection. An invalid one makes it stop before it connects.
        let stop = (keyword: "target_session_attrs", value: "do-not-connect")
        let connection = library.connection(with: parameters + [stop]) {
            library.PQconnectStartParams($0, $1, $2)
        }
        defer { library.PQfinish(connection) }
        let list = library.PQconninfo(connection)
        defer { library.PQconninfoFree(list) }
        var next = list
        while let option = next?.pointee, let keyword = option.keyword {
            if let value = option.val, value.pointee != 0 {
                values[String(cString: keyword)] = String(cString: value)
            }
            next = next?.successor()
        }
        guard values[stop.keyword] == stop.value else {
            throw Problem(
                "cannot use the database: \(LibPQ.reason(in: library.PQerrorMessage(connection)))",
                hint: "check `database.url`, and any variable whose name begins with PG")
        }
    }

    /// Nil for an option that is absent or empty.
    subscript(keyword: String) -> String? { values[keyword] }

    /// How many servers libpq may try, one after another.
    var serverCount: Int { max(list("host").count, list("hostaddr").count) }

    /// Whether any of the servers is reached through a Unix socket, as is one with neither name nor address.
    var usesUnixSocket: Bool {
        let hosts = list("host")
        let addresses = list("hostaddr")
        return (0..<serverCount).contains { index in
            let host = hosts.dropFirst(index).first ?? ""
            let address = addresses.dropFirst(index).first ?? ""
            return address.isEmpty && (host.isEmpty || host.hasPrefix("/") || host.hasPrefix("@"))
        }
    }

    /// Every file or folder that libpq may open for a connection. Most of the default ones do not exist.
    var files: [FilePath] {
        let named = ["sslrootcert", "sslcert", "sslkey", "sslcrl", "sslcrldir", "passfile"].map { values[$0] }
        let systemFolder = environmentVariable("PGSYSCONFDIR") ?? "/etc/postgresql-common"
        let services = [environmentVariable("PGSERVICEFILE"), "\(systemFolder)/pg_service.conf"]
        let defaults = Self.homeFolders.flatMap { home in Self.filesInHome.map(home.resolving) }
        return (named + services).compactMap { $0.map { FilePath($0) } } + defaults
    }

    private static let filesInHome = [
        ".pg_service.conf", ".postgresql/root.crt", ".postgresql/root.crl", ".postgresql/postgresql.crt",
        ".postgresql/postgresql.key",
    ]

    /// libpq takes `HOME` since version 15, and the account's home folder before that.
    private static var homeFolders: [FilePath] {
        let ofAccount = getpwuid(geteuid()).map { String(cString: $0.pointee.pw_dir) }
        return [environmentVariable("HOME"), ofAccount].compactMap { $0.map { FilePath($0) } }
    }

    private func list(_ keyword: String) -> [Substring] {
        (values[keyword] ?? "").split(separator: ",", omittingEmptySubsequences: false)
    }
}
