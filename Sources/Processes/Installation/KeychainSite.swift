import CLinux
import Glibc
import KeyAgent
import KeySource
import Keychain
import PKI
import Policy
import Support

/// Where a configuration puts the keychain, and the secrets that open it.
package struct KeychainSite: Sendable {
    package let config: FilePath
    package let state: FilePath
    package let settings: KeychainSettings

    package init(config: FilePath) throws(Problem) {
        let locations = try Configuration.locations(config)
        self.init(config: config, state: locations.state, settings: locations.keychain)
    }

    package init(config: FilePath, state: FilePath, settings: KeychainSettings) {
        self.config = config
        self.state = state
        self.settings = settings
    }

    package var keyFile: FilePath {
        settings.keyFile ?? Self.credential("key") ?? config.folder.resolving("keychain.key")
    }

    package var deviceSecretFile: FilePath {
        settings.deviceSecretFile ?? Self.credential("device") ?? config.folder.resolving("device.secret")
    }

    package var passphraseFile: FilePath? {
        environmentVariable("PINGATE_PASSPHRASE_FILE").map { FilePath($0) } ?? settings.passphraseFile
            ?? Self.credential("passphrase")
    }

    package var pinFile: FilePath? { settings.pinFile ?? Self.credential("pin") }

    /// What callers trust.
    package var authorityFile: FilePath { config.folder.resolving("ca.pem") }

    package var socket: FilePath { settings.agentSocket ?? Agent.defaultSocket(in: state) }

    /// The files that the proxy and the fleet process must be unable to open.
    package var secretFiles: [FilePath] {
        [keyFile, passphraseFile, pinFile, deviceSecretFile, SQLiteStore.file(in: state)].compactMap(\.self)
    }

    /// Nil if none is running.
    package func agent() throws(KeychainError) -> AgentClient? {
        guard let connection = try AgentClient.dial(socket) else { return nil }
        // Long enough for a token to make a key, or for other writers to finish.
        let client = AgentClient(timeout: .seconds(60))
        try failing(as: .notAvailable) { try client.attach(connection) }
        return client
    }

    /// The running agent, or else the keychain itself.
    package func service(warn: (Problem) -> Void) throws(KeychainError) -> any KeychainService
        & IdentitySource & SecretSource
    {
        if let agent = try agent() { return agent }
        let keychain = try unlock().keychain
        do { _ = try keychain.followFleet() } catch {
            warn(error.problem.leaving("this replica's keychain may be out of date"))
        }
        return session(on: keychain)
    }

    package func session(on keychain: Keychain) -> Session {
        // A command exits straight after its last use of a key, so it waits longer for the record.
        let log = KeyUseLog(in: state, timeout: .seconds(10))
        return Session(keychain, role: .user(.owner), caller: "uid \(geteuid())", log: log)
    }

    /// Opens the keychain in this process, with `given` or else with the secret that the settings name.
    package func unlock(with given: UnlockSecret? = nil, asAgent: Bool = false) throws(KeychainError) -> (
        keychain: Keychain, secret: UnlockSecret
    ) {
        Self.guardMemory()
        let (store, fleet) = (try ownStore(), asAgent ? linkedStore : try sharedStore())
        let device = try deviceSecret()
        RefusedPINs.keep(in: SQLiteStore.folder(in: state), deviceSecret: device)
        if let given {
            return (try Keychain(opening: store, with: given, deviceSecret: device, fleet: fleet), given)
        }
        return try tryingSecrets(try Keychain.unlockKind(of: store)) { secret throws(KeychainError) in
            (try Keychain(opening: store, with: secret, deviceSecret: device, fleet: fleet), secret)
        }
    }

    /// Keeps keys out of swap and core dumps, and from the same user's other processes.
    package static func guardMemory() {
        Secret.lockKeyMemory()
        _ = linux_prctl(PR_SET_DUMPABLE, 0)
    }

    /// A rekey that was cut short may have left the key that is in force beside the key file.
    package func tryingSecrets<Value>(
        _ kind: UnlockSecret.Kind, _ attempt: (UnlockSecret) throws(KeychainError) -> Value
    )
        throws(KeychainError) -> Value
    {
        guard kind == .keyFile else { return try attempt(try unlockSecret(kind)) }
        for file in [keyFile, keyFile.successor] {
            if let key = try? Self.key(in: file), let value = try? attempt(key) { return value }
        }
        return try attempt(try unlockSecret(kind))
    }

    package func unlockSecret(_ kind: UnlockSecret.Kind) throws(KeychainError) -> UnlockSecret {
        try failing(as: .notAvailable) {
            switch kind {
            case .keyFile:
                return try Self.key(in: keyFile)
            case .passphrase:
                let remedy = "name its file in PINGATE_PASSPHRASE_FILE or keychain.passphrase_file"
                return UnlockSecret(
                    kind, try Prompt.secret("keychain's passphrase", in: passphraseFile, remedy: remedy))
            case .token:
                guard let uri = settings.token else {
                    throw Problem(
                        "the keychain is under a token", hint: "set keychain.token in \(config) to its URI")
                }
                let pin = try Prompt.secret(
                    "token's PIN", in: pinFile, remedy: "name its file in keychain.pin_file")
                return UnlockSecret(kind, pin, token: uri)
            }
        }
    }

    /// Nil if there is none where none was asked for, which matters only to this-device-only items.
    package func deviceSecret() throws(KeychainError) -> Secret? {
        guard settings.deviceSecretFile != nil || access(deviceSecretFile.text, R_OK) == 0 else { return nil }
        let secret = try failing(as: .notAvailable) { try Secret.contents(of: deviceSecretFile).asSavedKey }
        guard secret.count >= 32 else {
            throw KeychainError(
                .parameter, "the device secret \(deviceSecretFile) is too short",
                hint: "give it 32 random bytes or more")
        }
        return secret
    }

    package static func key(in file: FilePath) throws(Problem) -> UnlockSecret {
        UnlockSecret(.keyFile, try Secret.contents(of: file).asSavedKey)
    }

    /// What systemd's `LoadCredential=pingate-NAME:…` provides.
    private static func credential(_ name: String) -> FilePath? {
        let file = environmentVariable("CREDENTIALS_DIRECTORY").map {
            FilePath($0).resolving("pingate-\(name)")
        }
        return file?.exists == true ? file : nil
    }
}

extension FilePath {
    /// Where a key file's replacement waits until the keychain has taken it.
    package var successor: FilePath { FilePath(text + ".next") }

    /// Writes a new file of 256 random bits, as text so that any secret store can carry it.
    package func createRandomSecret() throws(Problem) {
        try create(Array((Secret(randomCount: 32).exposed.hex + "\n").utf8), permissions: 0o600)
        giveToOwnerOfFolder()
    }
}
