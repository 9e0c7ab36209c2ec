import Confinement
import Policy
import Support

extension KeychainSite {
    /// A check of this machine that covers all the files of this gateway.
    package func hostIntegrity(pinFiles: [FilePath]) -> HostIntegrity {
        let secrets = [
            keyFile, deviceSecretFile, passphraseFile, settings.pinFile, settings.database?.passwordFile,
        ]
        let stores = [state.keychainFolder, state.keychainFile, state.journalFolder, state.defaultJournalKey]
        return HostIntegrity(
            secrets: secrets.compactMap(\.self) + stores,
            settings: Set([config, state.path, authorityFile] + pinFiles).sorted())
    }
}
