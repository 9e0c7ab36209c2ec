import Arguments
import KeyAgent
import Keychain
import Policy
import Supervisor
import Support

extension Command {
    static let serve = Command(
        "serve",
        summary: "Run the gateway in the foreground; SIGHUP reloads, SIGUSR2 upgrades and SIGTERM drains",
        example: "pingate serve --config /etc/pingate/pingate.yaml"
    ) { invocation in
        KeychainSite.guardMemory()
        let configuration = try Configuration.load(invocation.configFile)
        try Supervisor(configuration, keychain: KeychainSite(configuration)).run()
        return .fine
    }
}

extension Child.Role {
    func run() throws {
        switch self {
        case .proxy: try ProxyProcess.run(keychain: KeychainSite.self)
        case .fleet: try FleetProcess.run(keychain: KeychainSite.self)
        case .agent: try AgentProcess.run(keychain: KeychainSite.self)
        }
    }
}

extension KeychainSite: KeychainAccess {
    var secretFiles: [FilePath] {
        [keyFile, passphraseFile, pinFile, deviceSecretFile, SQLiteStore.file(in: state)].compactMap(\.self)
    }

    func agentRules(for configuration: Configuration) throws(Problem) -> AgentRules {
        try AgentRules(configuration)
    }
}
