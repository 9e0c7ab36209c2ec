import Arguments
import Glibc
import Installation
import Journal
import KeyAgent
import Keychain
import Policy
import Supervisor
import Support
import Telemetry

extension Command {
    static let agent = Command(
        "agent", summary: "Run the key agent by itself, as its own user",
        example: "sudo -u pingate-keys pingate agent"
    ) { invocation in
        KeychainSite.guardMemory()
        let configuration = try Configuration.load(invocation.configFile)
        let site = KeychainSite(configuration)
        let rules = try AgentRules(configuration)
        if let other = try asProblem({ try AgentClient.dial(site.socket) }) {
            close(other.number)
            throw Problem("a key agent is running at \(site.socket) already", hint: "stop it first")
        }
        // The agent is to reach the database only through `serve`, which under systemd starts after it.
        guard site.settings.database == nil || site.state.keychainFile.exists else {
            throw Problem(
                "this replica has no copy of the fleet's keychain yet", hint: "run `pingate fleet join`")
        }
        var secret = try site.askForSecret()
        // These are blocked before the agent starts its threads, so that only `sigwait` below takes them.
        var signals = sigset_t()
        for signal in [SIGTERM, SIGINT, SIGHUP] { sigaddset(&signals, signal) }
        pthread_sigmask(SIG_BLOCK, &signals, nil)
        // `take` leaves no copy of the secret here, so its memory is wiped once the agent has unlocked.
        let agent = try site.becomeAgent(rules: rules, secret: secret.take())
        agent.apply(UpkeepRules(configuration))
        ServerLog.write(.agentReady, ["socket": site.socket, "identities": rules.identities.sorted()])
        ServiceManager.notify(.ready)
        let isWatched = environmentVariable("WATCHDOG_USEC") != nil
        try startHeartbeat(as: .agent) { if isWatched { ServiceManager.notify(.alive) } }
        var signal: Int32 = 0
        while sigwait(&signals, &signal) == 0, signal == SIGHUP {
            ServerLog.write(
                .reloadFailed, level: .warning,
                [
                    "detail": "the agent cannot read files from its sandbox",
                    "hint": "run `pingate agent reload`",
                ])
        }
        agent.stop()
        ServerLog.flush()
        // `_exit` skips the exit handlers, which would tear OpenSSL down under a thread that is signing.
        _exit(ExitStatus.fine.rawValue)
    }

    static let agentReload = withKeychain(
        "agent reload",
        summary: "Give the running key agent the configuration's identities and access groups",
        example: "pingate agent reload"
    ) { invocation in
        let configuration = try Configuration.load(invocation.configFile)
        let site = KeychainSite(configuration)
        let rules = try AgentRules(configuration)
        guard let agent = try site.agent() else {
            throw KeychainError(
                .notAvailable, "no key agent is running at \(site.socket)", hint: "start `pingate agent`")
        }
        try agent.perform(.reconfigure(rules))
        let upkeep = UpkeepRules(configuration)
        do throws(KeychainError) { try agent.perform(.allowUpkeep(upkeep)) } catch {
            // An older agent does not know the request, which matters only if there is something to allow.
            guard error.status == .badRequest, upkeep == UpkeepRules() else { throw error }
        }
        invocation.report(
            "reloaded",
            ["identities": rules.identities.sorted(), "access_groups": rules.accessGroups.keys.sorted()])
    }
}
