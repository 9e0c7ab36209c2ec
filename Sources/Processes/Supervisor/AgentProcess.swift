import Glibc
import Installation
import KeyAgent
import Keychain
import Policy
import Support
import Telemetry

/// What the supervisor tells the key agent. Rules travel packed, as the agent's protocol has them.
enum AgentOrder: Codable {
    /// A socket is attached, from which the typed secret, if any, can be read once.
    case start(file: String, SourceSnapshot, rules: [UInt8], isRestart: Bool)
    /// The agent's end of a new connection to the proxy is attached.
    case serveProxy
    case apply(rules: [UInt8])
    case stop
}

/// The child that holds the unlocked keychain.
package enum AgentProcess {
    package static func run() throws {
        let link = Child.begin(as: .agent)
        guard let first = link.nextOrder(AgentOrder.self),
            case .start(let name, let sources, let rules, let isRestart) = first.message,
            let secretSource = first.descriptors.first
        else { throw Child.unsupervised }
        Secret.lockKeyMemory()
        let typed = try UnlockSecret?(unpacking: Secret(reading: Descriptor(secretSource), upTo: 64 << 10))
        close(secretSource)
        let file = FilePath(name)
        let locations = try Configuration.locations(file, from: sources)
        let agent = try KeychainSite(config: file, state: locations.state, settings: locations.keychain)
            .becomeAgent(rules: AgentRules(unpacking: Secret(rules)), secret: typed, locked: isRestart)
        defer { ServerLog.flush() }
        try link.reportStarted(as: .agent)
        while let (order, attached) = link.nextOrder(AgentOrder.self) {
            switch order {
            case .serveProxy: for socket in attached { try agent.serveProxy(on: Descriptor(socket)) }
            case .apply(let rules): agent.apply(try AgentRules(unpacking: Secret(rules)))
            case .start, .stop:
                agent.stop()
                ServerLog.flush()
            }
            link.reportDone()
        }
    }
}
