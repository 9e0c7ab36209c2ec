import Keychain
import Support

extension Session {
    /// Who is asking, which decides what they may do.
    package enum Role: Sendable {
        /// May only sign, read passwords and renew logins, as the rules in force at that moment allow.
        case proxy(rules: @Sendable () -> AgentRules)
        case user(Access)
    }
}

/// Access groups do not apply to the proxy: it uses an item as the owner would, but only one that the rules name.
extension Session.Role {
    /// The size of the largest request, in bytes.
    var requestLimit: Int {
        switch self {
        case .proxy: FrameHeader.proxyLimit
        case .user(.groups): FrameHeader.userLimit
        case .user(.owner): FrameHeader.ownerLimit
        }
    }

    var isProxy: Bool { if case .proxy = self { true } else { false } }

    /// For a request that the proxy may never make.
    func userAccess() throws(KeychainError) -> Access {
        if case .user(let access) = self { return access }
        throw KeychainError(
            .missingEntitlement, "this connection to the key agent has only the proxy's rights",
            hint: "run this as the key agent's user, or as one in keychain.access_groups")
    }

    func access(to signer: SignerName) throws(KeychainError) -> Access {
        guard case .proxy(let rules) = self else { return try userAccess() }
        if case .identity(let name) = signer, !rules().identities.contains(name) {
            throw Self.notNamed("identity", name)
        }
        return .owner
    }

    func access(toSecret name: String) throws(KeychainError) -> Access {
        guard case .proxy(let rules) = self else { return try userAccess() }
        guard rules().secrets.contains(name) else { throw Self.notNamed("secret", name) }
        return .owner
    }

    func access(toLogin name: String, toMakeOrDelete: Bool = false) throws(KeychainError) -> Access {
        guard case .proxy(let rules) = self else { return try userAccess() }
        guard rules().logins.contains(name) else { throw Self.notNamed("login", name) }
        guard !toMakeOrDelete else {
            throw KeychainError(.missingEntitlement, "the proxy's rights do not cover logging in or out")
        }
        return .owner
    }

    private static func notNamed(_ kind: String, _ name: String) -> KeychainError {
        KeychainError(
            .missingEntitlement, "the key agent's configuration does not name the \(kind) \(name.quoted)",
            hint: "name it there, and reload the agent")
    }
}
