import Keychain
import Support

extension Session {
    /// Returns the packed answer, whose type `KeychainService` states for each request.
    func carryOutUpkeep(_ request: UpkeepRequest) throws(KeychainError) -> Secret {
        let access = try access(for: request)
        switch request {
        case .trail(let name):
            return try keychain.trail(of: name, for: access).packed
        case .stage(let certificates, let name):
            try keychain.attach(certificates, to: name, staging: true, for: access, by: author)
            return Answer.done.packed
        case .successor(let name):
            return SignerDescription(try keychain.successor(ofIdentity: name, for: access)).packed
        case .activate(let name):
            return try keychain.activateIdentity(named: name, for: access, by: author).packed
        case .rollBack(let name):
            return try keychain.rollBackIdentity(named: name, for: access, by: author).packed

        case .takeIdentity(let name, let key, let chain, let source):
            let author = Author(uid: user, source: source)
            return try keychain.takeIdentity(key, chain: chain, named: name, for: access, by: author).packed
        case .takeSecret(let name, let value):
            return try keychain.takeSecret(value, named: name, for: access).packed
        case .hasSecret(let name):
            return try keychain.hasSecret(named: name, for: access).packed

        case .standing(let name):
            return try keychain.renewalStanding(of: name, for: access).packed
        case .vaultToken(let item):
            let token = try keychain.password(named: item, for: access)
            log.record(secret: item, readBy: caller)
            return token.packed
        case .beginRenewal(let name, let plan):
            let signed = try keychain.beginRenewal(of: name, plan, for: access)
            if signed != nil { log.record(.identity(name), usedBy: caller, for: "certificate request") }
            return signed.packed
        case .finishRenewal(let name, let answer, let source):
            let author = Author(uid: user, source: source)
            return try keychain.finishRenewal(of: name, with: answer, for: access, by: author).packed
        case .abandonRenewal(let name, let lease, let problem):
            try keychain.abandonRenewal(of: name, lease, after: problem, for: access)
            return Answer.done.packed
        }
    }

    private func access(for request: UpkeepRequest) throws(KeychainError) -> Access {
        guard let upkeep else { return try role.userAccess() }
        if upkeep.allows(request) { return .owner }
        if case .user(let access) = role { return access }
        throw KeychainError(
            .missingEntitlement, "the key agent's `identities` and `secrets` do not let this user do that",
            hint: "name it in the agent's configuration, and run `pingate agent reload`")
    }
}
