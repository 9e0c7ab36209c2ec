import Addresses
import FoundationEssentials
import Glibc
import Support

/// This very executable, run as a user would run it, in a temporary folder.
final class DemoGateway {
    private struct LogLine: Decodable {
        let event: String
        let listen: [String]?
        let admin: String?
    }

    private let temporary: TemporaryFolder
    /// The address of the admin listener, once the gateway serves.
    private(set) var admin: String?
    private var server: pid_t?

    init() throws(Problem) { temporary = try TemporaryFolder(prefix: "pingate-demo", permissions: 0o700) }

    var folder: FilePath { temporary.path }

    /// Stops the gateway, and deletes its folder.
    func remove() {
        if let server = server.take() {
            kill(server, SIGTERM)
            waitpid(server, nil, 0)
        }
        temporary.remove()
    }

    func write(_ name: String, _ text: String) throws(Problem) {
        try folder.resolving(name).replace(with: Array(text.utf8))
    }

    /// Runs a command to its end, and returns what it printed.
    @discardableResult
    func run(_ arguments: String..., input: String = "") throws -> String {
        var status: Int32 = 0
        waitpid(try start(arguments, input: input, output: "command.log"), &status, 0)
        let output = try read("command.log")
        guard status == 0 else {
            throw Problem("`pingate \(arguments.joined(separator: " "))` failed: \(output.trimmed)")
        }
        return output
    }

    /// Starts `serve`, and returns the address of its listener.
    func serve() throws -> SocketAddress {
        server = try start(["serve"], input: "", output: "gateway.log")
        let serving = try waitForLog("serving", count: 1)
        admin = serving.admin
        guard let address = try Endpoint(parsing: serving.listen?.first ?? "").socketAddress else {
            throw Problem("the gateway did not say where it listens")
        }
        return address
    }

    /// A violation is logged once it is in the journal.
    func waitForViolations(count: Int) throws { _ = try waitForLog("violation", count: count) }

    private func waitForLog(_ event: String, count: Int) throws -> LogLine {
        let deadline = ContinuousClock.now + .seconds(30)
        while ContinuousClock.now < deadline {
            let lines = try read("gateway.log").split(separator: "\n")
            let matches = lines.compactMap { try? JSONDecoder().decode(LogLine.self, from: Data($0.utf8)) }
                .filter { $0.event == event }
            if matches.count >= count, let last = matches.last { return last }
            if lines.contains(where: { $0.hasPrefix("error:") }) { break }
            usleep(20_000)
        }
        throw Problem("the gateway did not log \(event.quoted); it said: \(try read("gateway.log").trimmed)")
    }

    private func read(_ name: String) throws(Problem) -> String {
        String(decoding: try folder.resolving(name).read(limit: 1 << 24), as: UTF8.self)
    }

    private func start(_ arguments: [String], input: String, output: String) throws -> pid_t {
        var ends: [Int32] = [-1, -1]
        guard pipe(&ends) == 0 else { throw SystemError.last }
        let readEnd = ends[0]
        let writeEnd = ends[1]
        defer { close(readEnd) }
        try Descriptor(writeEnd).write(Array(input.utf8))
        close(writeEnd)
        try write(output, "")
        let log = open(folder.resolving(output).text, O_WRONLY | O_APPEND | O_CLOEXEC)
        defer { close(log) }
        guard chdir(folder.text) == 0 else { throw SystemError.last }
        // The user's own gateway must not be touched, whatever their variables say.
        for name in ["PINGATE_CONFIG", "PINGATE_PASSPHRASE_FILE", "CREDENTIALS_DIRECTORY"] { unsetenv(name) }
        return try spawnSelf(arguments, descriptors: [readEnd, log, log])
    }
}
