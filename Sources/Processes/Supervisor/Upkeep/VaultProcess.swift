import Confinement
import DNS
import FoundationEssentials
import Glibc
import KeyAgent
import Keychain
import Policy
import Renewal
import Support
import Upstream

/// A child that makes one request to Vault and ends. It is confined like the proxy, and has the proxy's rights
/// at the key agent, so the supervisor still reads nothing from the network and the proxy never sees the token.
package struct VaultProcess: Issuing {
    /// What the child reads from its standard input. Its descriptor 3 is a connection to the key agent.
    private struct Order: Codable {
        let file: String
        let sources: ServedSources
        let identity: String
        let request: String
        let token: [UInt8]
    }

    /// The child's exit status is 0 if its output is the certificates. Otherwise its output is a line that says
    /// what went wrong, and perhaps another with a hint.
    private static let failureStatus: Int32 = 1

    let identity: String
    let vault: VaultSettings
    let timeout: Duration
    let served: Upkeep.Served
    let keychain: any KeychainService
    let isCancelled: () -> Bool

    package func certificates(for request: String) throws(Problem) -> [UInt8] {
        let outcome = try asProblem { try runChild(asking: request) }
        guard let failure = outcome.failure else { return outcome.output }
        let lines = String(decoding: outcome.output.prefix(2048), as: UTF8.self).split(separator: "\n")
            .map { String($0).printable }
        throw Problem(lines.first ?? "the request to Vault \(failure)", hint: lines.dropFirst().first)
    }

    private func runChild(asking request: String) throws -> ProgramRun.Outcome {
        let order = Order(
            file: served.configuration.file.text, sources: served.sources, identity: identity,
            request: request,
            token: try keychain.vaultToken(in: vault.token))
        guard let connection = try AgentClient.dialForProxy(served.site.socket) else {
            throw AgentConnector.absent
        }
        defer { close(connection.number) }
        // The child has its own time-out, which gives the better message.
        var run = ProgramRun(
            "/proc/self/exe", as: ["pingate", Child.childFlag, Child.Role.vault.rawValue],
            timeout: timeout + .seconds(20), isCancelled: isCancelled)
        run.moreDescriptors = [connection.number]
        let input = [UInt8](try JSONEncoder().encode(order))
        do { return try run.run(input: input) } catch {
            throw Problem("the request to Vault \(error)", hint: error.hint)
        }
    }

    package static func run() throws {
        let agentConnection = Descriptor(Child.begin(as: .vault).descriptor)
        let input = try Descriptor.standardInput.read(upTo: 1 << 30)
        guard let order = try? JSONDecoder().decode(Order.self, from: Data(input)) else {
            throw Child.unsupervised
        }
        // `_exit` skips the exit handlers, which would tear OpenSSL down under a thread that is using it.
        do throws(Problem) {
            let certificates = try carryOut(order, with: agentConnection)
            try? Descriptor.standardOutput.write(certificates)
            _exit(0)
        } catch {
            for line in [error.description, error.hint ?? ""] {
                Descriptor.standardOutput.writeLine(line.printable)
            }
            _exit(failureStatus)
        }
    }

    private static func carryOut(_ order: Order, with agentConnection: Descriptor) throws(Problem) -> [UInt8]
    {
        let configuration = try order.sources.load(FilePath(order.file))
        let settings = configuration.identities.first { $0.name == order.identity }?.renewal
        guard let settings, let vault = settings.vault else { throw Child.unsupervised }
        SystemResolver.use(.read())
        // Any gap in this sandbox is one in the proxy's too, which has logged it.
        confine(ConfinementProfile(.vault))
        let keys = AgentClient()
        try keys.attach(agentConnection)
        let upstream = try configuration.upstream(identities: keys)
        let issuer = VaultIssuer(vault, timeout: settings.timeout, through: upstream) { order.token }
        return try issuer.certificates(for: order.request)
    }
}
