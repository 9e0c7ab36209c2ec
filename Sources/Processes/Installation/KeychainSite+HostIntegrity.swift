import Confinement
import Journal
import Keychain
import Policy
import Support

extension HostIntegrity {
    /// For all the files of one gateway.
    package convenience init(
        config: FilePath, state: FilePath, settings keychain: KeychainSettings, pinFiles: [FilePath]
    ) {
        let site = KeychainSite(config: config, state: state, settings: keychain)
        let unlocking = [
            site.keyFile, site.deviceSecretFile, site.passphraseFile, keychain.pinFile,
            keychain.database?.passwordFile,
        ]
        let stored = [
            SQLiteStore.folder(in: state), SQLiteStore.file(in: state), JournalWriter.folder(in: state),
            state.resolving(MonitoringSettings.Journal.usualKeyName),
        ]
        self.init(
            secrets: unlocking.compactMap { $0 } + stored,
            settings: Set([config, state, site.authorityFile] + pinFiles).sorted())
    }
}
