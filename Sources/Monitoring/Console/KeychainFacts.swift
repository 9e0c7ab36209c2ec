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
    private var isComplete = false

    var isAgentUp: Bool { version != nil }

    /// It blocks. Anything that could not be had is asked for again, since a token may have come back.
    init(reading keys: any IdentitySource, for facts: GatewayStatus.Facts, reusing earlier: KeychainFacts?) {
        let current: Version
        do { current = try Version(of: keys, for: facts) } catch {
            // The token is kept, so that a scrape can still learn that the agent is down.
            (authority, token) = (.failure(error), earlier?.token)
            return
        }
        if let earlier, earlier.version == current, earlier.isComplete {
            self = earlier
            return
        }
        let tokenName = facts.configuration.monitoring.console.token
        authority = Result { () throws(Problem) in try keys.authority().certificate }
        token = tokenName.flatMap { try? keys.secret(named: $0) }.flatMap(ConsoleToken.init)
        // So too when the whole keychain is locked.
        if token == nil, authority.problem != nil { token = earlier?.token }
        version = current
        isComplete = authority.problem == nil && (token == nil) == (tokenName == nil)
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
