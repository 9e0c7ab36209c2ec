import Arguments
import Credentials
import EventLoop
import Installation
import KeyAgent
import Keychain
import Policy
import Support
import Upstream

/// The credential that a command names.
struct LoginTarget {
    let client: OAuthClient
    private let name: String
    private let identity: String?
    private let configuration: Configuration

    init(_ invocation: Invocation) throws(Problem) {
        KeychainSite.guardMemory()
        name = invocation.operands[0]
        configuration = try Configuration.load(invocation.configFile)
        let credential = try configuration.credential(named: name)
        guard let client = credential.client, client.grant.needsLogin else {
            throw Problem(
                "the credential \(name.quoted) needs no login", at: credential.place,
                hint:
                    "a login is for `type: oauth2` with `grant: authorization_code`, `device_code` or `refresh_token`"
            )
        }
        self.client = client
        let used = configuration.identities(usedWith: credential).sorted()
        identity = invocation.value(of: .loginIdentity) ?? used.first
    }

    /// Runs `body` on an event loop. If it throws, the server or the user has said no, so the status is `no`.
    func run(_ body: @escaping (LoginManager) async throws(Problem) -> Void) throws -> ExitStatus {
        let keychain = try asProblem { try KeychainSite(configuration).service() }
        let upstream = try configuration.upstream(identities: keychain)
        let manager = LoginManager(
            name, client: client, identity: identity,
            vault: CredentialVault(keychain: keychain, logins: keychain), upstream: upstream)
        var status = ExitStatus.fine
        upstream.loop.run {
            do throws(Problem) { try await body(manager) } catch {
                Terminal.error(error)
                status = .no
            }
        }
        return status
    }
}
