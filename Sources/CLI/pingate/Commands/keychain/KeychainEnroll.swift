import Arguments
import KeyAgent
import Support

extension Command {
    static let keychainEnroll = withKeychain(
        "keychain enroll", summary: "Set the passphrase or token that presence items ask for",
        options: [.newPassphraseFile, .newToken, .newPINFile, .presenceFile, .destroy],
        example: "pingate keychain enroll"
    ) { invocation in
        let keychain = try invocation.keychain()
        let secret = try invocation.newSecret("new presence passphrase")
        try invocation.withPresence {
            try keychain.perform(.enroll(secret, proof: $0, destroying: invocation.has(.destroy)))
        }
        invocation.report("enrolled a \(secret.kind) for presence", ["presence": secret.kind])
    }
}
