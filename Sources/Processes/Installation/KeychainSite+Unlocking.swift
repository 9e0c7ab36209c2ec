import Glibc
import Keychain
import Support

/// A keychain that is open in this process, and the secret that opened it.
package struct UnlockedKeychain {
    let keychain: Keychain
    let secret: UnlockSecret
}

extension KeychainSite {
    /// The kind of secret that the keychain on this machine is under.
    package func unlockKind() throws(KeychainError) -> UnlockSecret.Kind {
        try Keychain.unlockKind(of: SQLiteStore(in: state.path))
    }

    /// Opens the keychain in this process, with `given` or else with the secret that the settings name.
    /// The agent has no network, so `asAgent` reaches a fleet's database through the fleet process.
    package func unlock(with given: UnlockSecret? = nil, asAgent: Bool = false) throws(KeychainError)
        -> UnlockedKeychain
    {
        Self.guardMemory()
        let store = try ownStore()
        let fleet = asAgent ? linkedStore : try sharedStore()
        let deviceSecret = try deviceSecret()
        RefusedPINs.keep(in: state.keychainFolder, deviceSecret: deviceSecret)

        func open(with secret: UnlockSecret) throws(KeychainError) -> UnlockedKeychain {
            let keychain = try Keychain(
                opening: store, with: secret, deviceSecret: deviceSecret, fleet: fleet)
            return UnlockedKeychain(keychain: keychain, secret: secret)
        }
        if let given { return try open(with: given) }
        return try tryingSecrets(try Keychain.unlockKind(of: store), open)
    }

    /// Calls `attempt` with the unlock secret of that kind. For a key file it also tries the next key file,
    /// where a rekey that was cut short may have left the key that is in force.
    package func tryingSecrets<Value>(
        _ kind: UnlockSecret.Kind, _ attempt: (UnlockSecret) throws(KeychainError) -> Value
    ) throws(KeychainError) -> Value {
        if kind == .keyFile {
            for file in [keyFile, nextKeyFile] {
                if let key = try? UnlockSecret(keyFile: file), let value = try? attempt(key) { return value }
            }
        }
        // If neither key file worked, this throws the error of the one that the settings name.
        return try attempt(try unlockSecret(kind))
    }

    /// Reads the secret from its file, or asks for it on the terminal.
    func unlockSecret(_ kind: UnlockSecret.Kind) throws(KeychainError) -> UnlockSecret {
        try failing(as: .notAvailable) {
            switch kind {
            case .keyFile:
                return try UnlockSecret(keyFile: keyFile)
            case .passphrase:
                let passphrase = try Prompt.secret(
                    "keychain's passphrase", in: passphraseFile,
                    hint: "name its file in PINGATE_PASSPHRASE_FILE or keychain.passphrase_file")
                return UnlockSecret(kind, passphrase)
            case .token:
                guard let uri = settings.token else {
                    throw Problem(
                        "the keychain is under a token", hint: "set keychain.token in \(config) to its URI")
                }
                let pin = try Prompt.secret(
                    "token's PIN", in: pinFile, hint: "name its file in keychain.pin_file")
                return UnlockSecret(kind, pin, token: uri)
            }
        }
    }

    /// Nil if the settings name no file and the default one cannot be read. Only this-device-only items need it.
    private func deviceSecret() throws(KeychainError) -> Secret? {
        guard settings.deviceSecretFile != nil || access(deviceSecretFile.text, R_OK) == 0 else { return nil }
        let secret = try failing(as: .notAvailable) { try Secret.contents(of: deviceSecretFile).asSavedKey }
        guard secret.count >= 32 else {
            throw KeychainError(
                .parameter, "the device secret \(deviceSecretFile) is too short",
                hint: "give it 32 random bytes or more")
        }
        return secret
    }
}

extension UnlockSecret {
    init(keyFile: FilePath) throws(Problem) {
        self.init(.keyFile, try Secret.contents(of: keyFile).asSavedKey)
    }
}

extension FilePath {
    /// Writes a new file of 256 random bits, as text so that any secret store can carry it.
    func createRandomSecret() throws(Problem) {
        let line = Secret(randomCount: 32).exposed.hex + "\n"
        try create(Array(line.utf8), permissions: 0o600)
        giveToOwnerOfFolder()
    }
}
