import KeySource
import PKI
import Policy
import Support

/// Whether the key agent answers, and gives the proxy the CA and the console's token.
struct KeychainFacts: Sendable {
    /// The agent's answers can change with the keychain, and with the configuration.
    struct Version: Equatable {
        let revision: Int
        let generation: Int
    }

    private(set) var authority: Result<Certificate, Problem>
    private(set) var token: ConsoleToken?
    /// Nil when the agent does not answer.
    private var version: Version?
    /// Whether the agent gave everything that it was asked for.
    private var isComplete = false

    var isAgentUp: Bool { version != nil }

    /// Asks the agent, and blocks while it answers. `earlier` is reused if it is complete and up to date.
    init(reading keys: any IdentitySource, for facts: GatewayStatus.Facts, reusing earlier: KeychainFacts?) {
        let current: Version
        do { current = try Version(of: keys, for: facts) } catch {
            authority = .failure(error)
            // The earlier token is kept, so that a scrape can still log in and learn that the agent is down.
            token = earlier?.token
            return
        }
        if let earlier, earlier.version == current, earlier.isComplete {
            self = earlier
            return
        }
        let tokenName = facts.configuration.monitoring.console.token
        authority = Result { () throws(Problem) in try keys.authority().certificate }
        token = tokenName.flatMap { try? keys.secret(named: $0) }.flatMap(ConsoleToken.init)
        // The earlier token is also kept while the whole keychain is locked, which an unavailable CA shows.
        if token == nil, authority.problem != nil { token = earlier?.token }
        version = current
        let lacksToken = tokenName != nil && token == nil
        isComplete = authority.problem == nil && !lacksToken
    }
}

extension KeychainFacts.Version {
    init(of keys: any IdentitySource, for facts: GatewayStatus.Facts) throws(Problem) {
        self.init(revision: try keys.revision(), generation: facts.reloads.generation)
    }
}

extension Result where Failure == Problem {
    var problem: Problem? {
        if case .failure(let problem) = self { problem } else { nil }
    }
}
