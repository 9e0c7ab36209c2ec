import PKI
import Policy
import Support

/// What the key agent will give the proxy now.
struct KeychainFacts: Sendable {
    private struct Version: Equatable {
        let revision: Int
        let generation: Int
    }

    private(set) var authority: Result<Certificate, Problem>
    /// Those that the rules name.
    private(set) var identities: [(name: String, certificate: Result<Certificate, Problem>)] = []
    private(set) var token: ConsoleToken?
    /// Nil when the agent does not answer.
    private var version: Version?
    private var isComplete = false

    var isAgentUp: Bool { version != nil }

    /// It blocks. Anything that could not be had is asked for again, since a token may have come back.
    init(reading keys: any IdentitySource, for facts: GatewayStatus.Facts, reusing earlier: KeychainFacts?) {
        let current: Version
        do { current = Version(revision: try keys.revision(), generation: facts.reloads.generation) } catch {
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
        identities = facts.configuration.identityNames.sorted().map { name in
            (name, Result { () throws(Problem) in try keys.identity(named: name).certificate })
        }
        token = tokenName.flatMap { try? keys.secret(named: $0) }.flatMap(ConsoleToken.init)
        // So too when the whole keychain is locked.
        if token == nil, authority.problem != nil { token = earlier?.token }
        version = current
        isComplete =
            (identities.map(\.certificate) + [authority]).allSatisfy { $0.problem == nil }
            && (token == nil) == (tokenName == nil)
    }
}

extension Result where Failure == Problem {
    var problem: Problem? {
        if case .failure(let problem) = self { problem } else { nil }
    }
}
