import Arguments
import KeyAgent
import Support

extension Command {
    static let keychainStatus = withKeychain(
        "keychain status", summary: "Show how the keychain is protected, and its public key",
        example: "pingate keychain status"
    ) { invocation in
        let keychain = try invocation.keychain()
        let status = try keychain.ask(.status)
        let hasAgent = keychain is AgentClient
        guard !invocation.has(.json) else {
            return Terminal.print(json: [
                "agent": hasAgent, "locked": status.isLocked || !hasAgent, "unlock": status.unlockKind,
                "presence": status.presenceKind, "public_key": status.publicKey,
            ])
        }
        let lockState = status.isLocked ? "locked" : "unlocked"
        Terminal.print(table: [
            ["key agent", hasAgent ? "running, \(lockState)" : "not running"],
            ["unlocked by", status.unlockKind.description],
            ["presence", status.presenceKind?.description ?? "not enrolled"],
            ["public key", status.publicKey],
        ])
    }
}
