import Database
import Policy
import Support
import Trust

extension PostgresServer {
    /// The commands and `serve` both come this way, so the commands accept only what `serve` can use.
    package init(_ settings: DatabaseSettings) throws(Problem) {
        try self.init(forServing: settings.url, passwordFile: settings.passwordFile)
    }

    fileprivate init(forServing url: String, passwordFile: FilePath?) throws(Problem) {
        try self.init(url: url, passwordFile: passwordFile, systemRoots: try? SystemRoots.file())
        // A process that may open one Unix socket may open any, and so could reach the key agent's.
        guard !usesUnixSocket else {
            throw Problem(
                "`database.url` leads to a Unix socket, which the sandbox of `serve` cannot open",
                hint: "name a host that is reached over TCP, as in postgres://pingate@127.0.0.1/pingate")
        }
    }
}

extension DatabaseSettings {
    /// Throws what `serve` would say of the URL here. Nothing connects, and the password is not read.
    package func validateURL() throws(Problem) { _ = try PostgresServer(forServing: url, passwordFile: nil) }

    /// Every file that a connection may depend on. The password's is not read.
    package var files: [FilePath] {
        let server = try? PostgresServer(url: url, passwordFile: nil, systemRoots: try? SystemRoots.file())
        return (server?.files ?? []) + [passwordFile].compactMap(\.self)
    }
}
