import Arguments
import Glibc
import Installation
import KeyAgent
import Keychain
import Support

extension Option {
    static let newPassphraseFile = Option("new-passphrase-file", "FILE", "The new passphrase (default: ask)")
    static let newToken = Option("new-token", "URI", "The PKCS#11 token to use; an RSA key is made in it")
    static let newPINFile = Option("new-pin-file", "FILE", "That token's PIN (default: ask)")
    fileprivate static let newKeyFile = Option(
        "new-key-file", "FILE", "A key file to use, made if it does not exist")
    fileprivate static let newKind = Option(
        "to", "KIND", "key-file, passphrase or token (default: what the other options imply, or as now)")
}

extension Invocation {
    /// The token that the options name, or else a passphrase.
    func newSecret(_ what: String) throws(Problem) -> UnlockSecret {
        guard let uri = value(of: .newToken) else {
            return UnlockSecret(.passphrase, try secret(what, in: .newPassphraseFile, isNew: true))
        }
        return UnlockSecret(.token, try secret("new token's PIN", in: .newPINFile), token: uri)
    }

    fileprivate func newKind() throws(Problem) -> UnlockSecret.Kind? {
        let implied: [UnlockSecret.Kind?] = [
            try choice(.newKind), has(.newKeyFile) ? .keyFile : nil,
            has(.newPassphraseFile) ? .passphrase : nil,
            has(.newToken) ? .token : nil,
        ]
        let kinds = Set(implied.compactMap(\.self))
        guard kinds.count <= 1 else {
            throw Problem("these options name different kinds of secret", hint: "choose one")
        }
        return kinds.first
    }
}

extension Command {
    static let keychainRekey = withKeychain(
        "keychain rekey", summary: "Put the keychain under a new key file, passphrase or token, in one step",
        options: [.newKind, .newPassphraseFile, .newKeyFile, .newToken, .newPINFile, .destroy],
        example: "pingate keychain rekey --new-passphrase-file next"
    ) { invocation in
        let (site, wanted) = (try invocation.site(), try invocation.newKind())
        guard site.settings.database == nil else { throw Keychain.noRekeyInFleet }
        // Held to the end of the process: two rekeys at once could each discard the other's new key file.
        let folder = open(SQLiteStore.folder(in: site.state).text, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
        guard folder < 0 || flock(folder, LOCK_EX | LOCK_NB) == 0 else {
            throw KeychainError(.notAvailable, "another rekey is under way", hint: "wait for it to end")
        }
        let (keychain, old) = try site.unlock()
        try site.settleKeyFile(inForce: old, hasJustChanged: false)
        let kind = wanted ?? old.kind
        let new = try site.newSecret(kind, for: invocation)
        // Only now is the agent looked for: one may have started while the new secret was being typed.
        try site.excludingAgentStarts {
            let service: any KeychainService = try site.agent() ?? site.session(on: keychain)
            try service.perform(.rekey(from: old, to: new, destroying: invocation.has(.destroy)))
            try site.settleKeyFile(inForce: new, hasJustChanged: new.value != old.value)
        }
        invocation.report("the keychain is now under a new \(kind)", ["unlock": kind])
        if let setting = site.settingToChange(for: kind, invocation) { Terminal.note("Next: \(setting).") }
        Terminal.note("Earlier backups still need the old secret: make a new one.")
    }
}

extension KeychainSite {
    /// A new key is on disk before the keychain depends on it.
    fileprivate func newSecret(_ kind: UnlockSecret.Kind, for invocation: Invocation) throws(Problem)
        -> UnlockSecret
    {
        guard kind != .token || invocation.has(.newToken) else {
            throw Problem(
                "the new token is not named",
                hint: "give --new-token URI; another object= in it makes a new key")
        }
        guard kind == .keyFile else { return try invocation.newSecret("new passphrase") }
        let file = invocation.file(.newKeyFile) ?? keyFile.successor
        if !file.exists { try file.createRandomSecret() }
        return try Self.key(in: file)
    }

    /// Finishes a change of the key file in place, or clears away one that can no longer take effect.
    /// Until the secret changes, the agent may yet carry out a rekey whose command has gone.
    fileprivate func settleKeyFile(inForce secret: UnlockSecret, hasJustChanged: Bool) throws(Problem) {
        guard keyFile.successor.exists else { return }
        let waiting = try Self.key(in: keyFile.successor).value
        let isInForce = waiting == secret.value
        guard isInForce || hasJustChanged || waiting.count == 0 else { return }
        guard (isInForce ? rename(keyFile.successor.text, keyFile.text) : unlink(keyFile.successor.text)) == 0
        else {
            throw Problem(
                "cannot tidy away \(keyFile.successor): \(SystemError.last)",
                hint: isInForce
                    ? "it holds the key in force: move it to \(keyFile)" : "it is not in use: delete it")
        }
    }

    fileprivate func settingToChange(for kind: UnlockSecret.Kind, _ invocation: Invocation) -> String? {
        switch kind {
        case .keyFile:
            invocation.file(.newKeyFile).map { "set keychain.key_file to \($0), or move it to \(keyFile)" }
        case .passphrase: passphraseFile.map { "put the new passphrase in \($0)" }
        case .token: "set keychain.token and keychain.pin_file in \(config)"
        }
    }
}
