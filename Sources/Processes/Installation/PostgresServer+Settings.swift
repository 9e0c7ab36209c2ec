import Database
import Policy
import Support
import Trust

extension PostgresServer {
    /// The commands and `serve` both come this way, so the commands accept only what `serve` can use.
    package init(_ settings: DatabaseSettings) throws(Problem) {
        try self.init(
            url: settings.url, passwordFile: settings.passwordFile, systemRoots: try? SystemRoots.file())
        // A process that may open one Unix socket may open any, and so could reach the key agent's.
        guard !usesUnixSocket else {
            throw Problem(
                "`database.url` leads to a Unix socket, which the sandbox of `serve` cannot open",
                hint: "name a host that is reached over TCP, as in postgres://pingate@127.0.0.1/pingate")
        }
    }
}

extension DatabaseSettings {
    /// Every file that a connection may depend on. The password's is not read.
    package var files: [FilePath] {
        let server = try? PostgresServer(url: url, passwordFile: nil, systemRoots: try? SystemRoots.file())
        return (server?.files ?? []) + [passwordFile].compactMap(\.self)
    }
}
