import Arguments
import Installation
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

extension Command {
    static let keychainRekey = withKeychain(
        "keychain rekey", summary: "Put the keychain under a new key file, passphrase or token, in one step",
        options: [.newKind, .newPassphraseFile, .newKeyFile, .newToken, .newPINFile, .destroy],
        example: "pingate keychain rekey --new-passphrase-file next"
    ) { invocation in
        let site = try invocation.site()
        let requestedKind = try invocation.requestedKind()
        let rekey = try Rekey(at: site)
        let kind = requestedKind ?? rekey.presentKind
        if kind == .token, !invocation.has(.newToken) {
            throw Problem(
                "the new token is not named",
                hint: "give --new-token URI; another object= in it makes a new key")
        }
        let newSecret =
            if kind == .keyFile {
                try rekey.newKey(in: invocation.file(.newKeyFile))
            } else {
                try invocation.newSecret("new passphrase")
            }
        try rekey.change(to: newSecret, destroying: invocation.has(.destroy))

        invocation.report("the keychain is now under a new \(kind)", ["unlock": kind])
        if let step = invocation.nextStep(under: kind, at: site) { Terminal.note("Next: \(step).") }
        if site.settings.database != nil {
            Terminal.note("Give every other replica the new secret. Until then, each serves from its copy.")
        }
        Terminal.note("Earlier backups still need the old secret: make a new one.")
    }
}

extension Invocation {
    /// The token that `--new-token` names, or else a passphrase, which a prompt calls `what`.
    func newSecret(_ what: String) throws(Problem) -> UnlockSecret {
        guard let uri = value(of: .newToken) else {
            return UnlockSecret(.passphrase, try secret(what, in: .newPassphraseFile, isNew: true))
        }
        return UnlockSecret(.token, try secret("new token's PIN", in: .newPINFile), token: uri)
    }

    /// The kind of secret that the options name or imply. Nil if they do neither.
    fileprivate func requestedKind() throws(Problem) -> UnlockSecret.Kind? {
        var kinds: Set<UnlockSecret.Kind> = []
        if let named: UnlockSecret.Kind = try choice(.newKind) { kinds.insert(named) }
        if has(.newKeyFile) { kinds.insert(.keyFile) }
        if has(.newPassphraseFile) { kinds.insert(.passphrase) }
        if has(.newToken) { kinds.insert(.token) }
        guard kinds.count <= 1 else {
            throw Problem("these options name different kinds of secret", hint: "choose one")
        }
        return kinds.first
    }

    /// What the operator must change so that the gateway finds the new secret. Nil if there is nothing.
    fileprivate func nextStep(under kind: UnlockSecret.Kind, at site: KeychainSite) -> String? {
        switch kind {
        case .keyFile:
            file(.newKeyFile).map { "set keychain.key_file to \($0), or move it to \(site.keyFile)" }
        case .passphrase: site.passphraseFile.map { "put the new passphrase in \($0)" }
        case .token: "set keychain.token and keychain.pin_file in \(site.config)"
        }
    }
}
