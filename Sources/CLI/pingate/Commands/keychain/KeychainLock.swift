import Arguments
import Installation
import KeyAgent
import Keychain
import Support

extension Command {
    static let keychainLock = withKeychain(
        "keychain lock", summary: "Have the key agent forget the keys of when-unlocked items",
        example: "pingate keychain lock"
    ) { invocation in
        let agent = try invocation.site().agent()
        try agent?.perform(.lock)
        invocation.report(
            agent == nil ? "no key agent is running, so nothing is unlocked" : "locked",
            ["locked": true, "agent": agent != nil])
    }

    static let keychainUnlock = withKeychain(
        "keychain unlock", summary: "Give the key agent the unlock secret again",
        example: "pingate keychain unlock"
    ) { invocation in
        let site = try invocation.site()
        guard let agent = try site.agent() else {
            _ = try site.unlockFollowingRekey()
            return invocation.report(
                "the secret is right, but no key agent is running to stay unlocked",
                ["locked": true, "agent": false])
        }
        let rekey = site.pendingRekey()
        let kind = try rekey?.kind ?? agent.ask(.status).unlockKind
        try site.tryingSecrets(kind) { secret throws(KeychainError) in
            do throws(KeychainError) {
                if rekey != nil { try agent.perform(.followRekey(secret)) }
            } catch {
                // The old secret still unlocks this replica's copy, which is better than nothing.
                try agent.perform(.unlock(secret))
                return Terminal.warning(
                    "the fleet's keychain has been rekeyed, and this replica cannot follow: \(error)",
                    hint: error.problem.hint)
            }
            try agent.perform(.unlock(secret))
        }
        invocation.report("unlocked", ["locked": false, "agent": true])
    }
}
