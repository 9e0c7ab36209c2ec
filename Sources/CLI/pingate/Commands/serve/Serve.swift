import Arguments
import Glibc
import Installation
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
        // A container's first process inherits every orphan. It stays behind to reap them, and passes signals on,
        // so that the supervisor's waiting for its own children is the same everywhere.
        if getpid() == 1 {
            Supervisor.forbidHandover()
            ProgramRunner().run(CommandLine.arguments).imitate()
        }
        let configuration = try Configuration.load(invocation.configFile)
        try Supervisor(configuration).run()
        return .fine
    }
}

extension Child.Role {
    func run() throws {
        switch self {
        case .proxy: try ProxyProcess.run()
        case .fleet: try FleetProcess.run()
        case .agent: try AgentProcess.run()
        case .vault: try VaultProcess.run()
        }
    }
}
