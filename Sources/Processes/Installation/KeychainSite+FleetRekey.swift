import KeyAgent
import Keychain
import Support

/// After a rekey on one replica of a fleet, each of the others must be given the new secret.
extension KeychainSite {
    /// Has the running agent take up the rekey, with the secret from this machine's file or terminal.
    package func follow(_ rekey: PendingRekey, in agent: AgentClient) throws(KeychainError) {
        try tryingSecrets(rekey.kind) { secret throws(KeychainError) in
            try agent.perform(.followRekey(secret))
        }
    }

    /// The rekey that the running agent is waiting to follow, if any.
    package func pendingRekey() -> PendingRekey? {
        // It has a connection of its own, which an agent that does not know the request closes.
        settings.database == nil ? nil : try? agent()?.ask(.pendingRekey)
    }

    /// Opens the keychain in this process. If the fleet's has been rekeyed, that takes the new secret.
    package func unlockFollowingRekey() throws(KeychainError) -> UnlockedKeychain {
        if let rekey = pendingRekey(), let agent = try agent() { try follow(rekey, in: agent) }
        let own = try ownStore()
        guard let fleet = try sharedStore(), let shared = try? fleet.head(),
            shared.keyring != (try own.head().keyring)
        else { return try unlock() }
        return try tryingSecrets(try Keychain.unlockKind(of: fleet)) { secret throws(KeychainError) in
            let unlocked = try unlock(with: secret)
            try unlocked.keychain.followRekey(with: secret)
            return unlocked
        }
    }
}
