import Arguments
import Policy
import Supervisor
import Support

extension Command {
    static let serve = Command(
        "serve", summary: "Run the gateway in the foreground; SIGHUP reloads and SIGTERM drains",
        example: "pingate serve --config /etc/pingate/pingate.yaml"
    ) { invocation in
        try Supervisor(Configuration.load(invocation.configFile)).run()
        return .fine
    }
}

extension Child.Role {
    func run() throws {
        try ProxyProcess.run(openingIdentities: openIdentitySource)
    }
}
