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
            _ = try site.unlock()
            return invocation.report(
                "the secret is right, but no key agent is running to stay unlocked",
                ["locked": true, "agent": false])
        }
        let status = try agent.ask(.status)
        try site.tryingSecrets(status.unlockKind) { secret throws(KeychainError) in
            try agent.perform(.unlock(secret))
        }
        invocation.report("unlocked", ["locked": false, "agent": true])
    }
}
