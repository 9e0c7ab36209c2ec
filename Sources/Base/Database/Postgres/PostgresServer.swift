import CPostgres
import Support

/// Where a fleet's database is, and how to get in.
package struct PostgresServer: Sendable {
    let url: String
    let password: String?
    /// The certificates and keys that the URL names, which libpq opens for each connection.
    package let files: [FilePath]

    package init(url: String, passwordFile: FilePath?) throws(Problem) {
        let library = try LibPQ.load()
        guard let options = library.PQconninfoParse(url, nil) else {
            throw Problem(
                "`database.url` is not a URL that libpq understands",
                hint: "write it like postgres://pingate@db/pingate?sslmode=verify-full")
        }
        defer { library.PQconninfoFree(options) }
        var files: [FilePath] = []
        var option = options
        while let keyword = option.pointee.keyword {
            if ["sslrootcert", "sslcert", "sslkey", "sslcrl"].contains(String(cString: keyword)),
                let value = option.pointee.val
            {
                files.append(FilePath(String(cString: value)))
            }
            option += 1
        }
        self.url = url
        self.files = files
        password = try passwordFile.map(Self.password(in:))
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

    /// libpq's connection parameters. Later ones override earlier ones, so the URL, which is given as
    /// `dbname`, can change those before it.
    var parameters: [(keyword: String, value: String)] {
        [
            ("application_name", "pingate"), ("connect_timeout", "5"), ("tcp_user_timeout", "15000"),
            ("gssencmode", "disable"), ("target_session_attrs", "read-write"), ("dbname", url),
            ("client_encoding", "UTF8"), ("password", password ?? ""),
        ]
    }
}

extension LibPQ {
    static func load() throws(Problem) -> LibPQ {
        var library = LibPQ()
        guard shim_load_libpq(&library) else {
            throw Problem(
                "`database` needs libpq, which is not installed", hint: "install the package libpq5")
        }
        return library
    }
}
