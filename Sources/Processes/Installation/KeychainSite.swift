// Installation knows one gateway's files on one machine, and the work that changes them. The commands and the
// supervisor's processes both build on it.
//
// `KeychainSite` finds the keychain and the secrets that unlock it, opens it, and turns a process into the key
// agent. `StateFolder` is the layout of the state folder. `Setup` creates a gateway, `Rekey` changes its
// unlock secret, and `ClientIdentities` adds to its keychain. `JournalSource` opens its journal for reading.

import CLinux
import Glibc
import KeyAgent
import Keychain
import Policy
import Support

/// Where a configuration puts the keychain, and the secrets that unlock it.
package struct KeychainSite: Sendable {
    package let config: FilePath
    package let state: StateFolder
    package let settings: KeychainSettings
    /// What a command may sign when it opens the keychain itself. A running agent has its own rules.
    private(set) var keyUses = KeyUses()

    package init(config: FilePath, state: FilePath, settings: KeychainSettings) {
        self.config = config
        self.state = StateFolder(state)
        self.settings = settings
    }

    package init(_ configuration: Configuration) {
        self.init(config: configuration.file, state: configuration.state, settings: configuration.keychain)
        keyUses = KeyUses(configuration)
    }

    /// Reads only the keys that locate the keychain, so an error in the rules does not stand in the way.
    package init(config: FilePath) throws(Problem) {
        let locations = try Configuration.locations(config)
        self.init(config: config, state: locations.state, settings: locations.keychain)
    }

    /// The site of a configuration that leaves every path at its default. The file is not read.
    package init(defaultFor config: FilePath) {
        self.init(config: config, state: StateFolder(defaultFor: config).path, settings: KeychainSettings())
    }

    package var keyFile: FilePath {
        settings.keyFile ?? Self.systemdCredential("key") ?? config.folder.resolving("keychain.key")
    }

    /// Where the key file's replacement waits during a rekey, until the keychain has taken it.
    var nextKeyFile: FilePath { FilePath(keyFile.text + ".next") }

    var deviceSecretFile: FilePath {
        settings.deviceSecretFile ?? Self.systemdCredential("device")
            ?? config.folder.resolving("device.secret")
    }

    package var passphraseFile: FilePath? {
        if let path = environmentVariable("PINGATE_PASSPHRASE_FILE") { return FilePath(path) }
        return settings.passphraseFile ?? Self.systemdCredential("passphrase")
    }

    var pinFile: FilePath? { settings.pinFile ?? Self.systemdCredential("pin") }

    /// The CA certificates that callers trust.
    package var authorityFile: FilePath { config.folder.resolving("ca.pem") }

    /// Where commands reach the key agent.
    package var socket: FilePath { settings.agentSocket ?? Agent.defaultSocket(in: state.path) }

    /// The file that holds an unlock secret of this kind. Nil if the secret must be typed.
    package func file(holding kind: UnlockSecret.Kind) -> FilePath? {
        switch kind {
        case .keyFile: keyFile
        case .passphrase: passphraseFile
        case .token: pinFile
        }
    }

    /// Every file that may hold a secret to the keychain. The agent gives up access to them once it has unlocked.
    package var unlockFiles: [FilePath] {
        [keyFile, passphraseFile, pinFile, deviceSecretFile].compactMap(\.self)
    }

    /// The files that the proxy and the fleet process must be unable to open.
    package var secretFiles: [FilePath] { unlockFiles + [state.keychainFile] }

    /// Keeps keys out of swap and core dumps, and away from the same user's other processes.
    package static func guardMemory() {
        Secret.lockKeyMemory()
        _ = linux_prctl(PR_SET_DUMPABLE, 0)
    }

    /// The file that systemd's `LoadCredential=pingate-NAME:…` provides, if there is one.
    private static func systemdCredential(_ name: String) -> FilePath? {
        guard let folder = environmentVariable("CREDENTIALS_DIRECTORY") else { return nil }
        let file = FilePath(folder).resolving("pingate-\(name)")
        return file.exists ? file : nil
    }
}
