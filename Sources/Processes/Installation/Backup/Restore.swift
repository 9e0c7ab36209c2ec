import FoundationEssentials
import Glibc
import Journal
import Keychain
import Policy
import Support

/// Makes a gateway from a backup.
///
/// It unpacks and checks everything in a staging folder, and then puts the files in place with the keychain
/// last. Without a keychain no gateway starts, so a restore that is killed leaves none, and can be run again.
package struct Restore {
    package struct Outcome {
        package let manifest: BackupManifest
        package let created: [FilePath]
        /// True if the configuration that was there was kept, in place of the backup's and its files.
        package let keptConfiguration: Bool
        package let site: KeychainSite
        /// False if the secret that opens the keychain was not at hand to try.
        package let hasOpenedKeychain: Bool
    }

    private let config: FilePath
    private let staging: FilePath
    private let stagedState: StateFolder
    private var newFiles = NewFiles()

    package init(config: FilePath) {
        self.config = config
        staging = config.folder.resolving(".restoring")
        stagedState = StateFolder(staging.resolving("state"))
    }

    /// If it fails, it removes what it had created.
    package mutating func run(
        unwrapping unwrap: (WrappedFileKey) throws -> Secret, from read: SealedFile.Reader
    )
        throws -> Outcome
    {
        do {
            try newFiles.createFolder(config.folder)
            let lock = try lockFolder()
            defer { close(lock) }
            removeStaging()
            defer { removeStaging() }
            return try restore(try unpack(unwrapping: unwrap, from: read))
        } catch {
            newFiles.undo()
            throw error
        }
    }

    private func lockFolder() throws(Problem) -> Int32 {
        let folder = open(config.folder.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
        guard folder >= 0 else { throw Problem("cannot open \(config.folder): \(SystemError.last)") }
        guard flock(folder, LOCK_EX | LOCK_NB) == 0 else {
            close(folder)
            throw Problem("another restore into \(config.folder) is under way", hint: "wait for it to end")
        }
        return folder
    }

    private func removeStaging() { try? FileManager.default.removeItem(atPath: staging.text) }

    private func unpack(unwrapping unwrap: (WrappedFileKey) throws -> Secret, from read: SealedFile.Reader)
        throws -> BackupManifest
    {
        try staging.createFolder(permissions: 0o700)
        try stagedState.journalFolder.createFolder()
        let journal = JournalLocation(state: stagedState.path)
        let output = open(journal.file.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0o600)
        guard output >= 0 else { throw Problem("cannot write in \(staging): \(SystemError.last)") }
        let manifest: BackupManifest
        do {
            defer { close(output) }
            manifest = try BackupFile.open(unwrapping: unwrap, from: read) { bytes in
                do throws(SystemError) { try Descriptor(output).write(bytes) } catch {
                    throw Problem("cannot write in \(staging): \(error)", hint: "free some disk space")
                }
            }
        }
        // Opening the journal refuses one from a newer release.
        if manifest.hasJournal { _ = try journal.existing() }
        try manifest.keychain.write(in: stagedState.path)
        return manifest
    }

    private mutating func restore(_ manifest: BackupManifest) throws -> Outcome {
        let existing = config.exists ? try config.read(limit: BackupManifest.sizeLimit) : nil
        let text = existing ?? manifest.configuration
        let locations = try Configuration.locations(config, from: SourceSnapshot(of: config, holding: text))
        let site = KeychainSite(config: config, state: locations.state, settings: locations.keychain)
        // SQLite would apply a write-ahead log that another database left behind to the restored one.
        let logs = [site.state.keychainFile, JournalLocation(state: site.state.path).file].map {
            FilePath("\($0)-wal")
        }
        if let existing = ([site.state.keychainFile] + logs).first(where: \.exists) {
            throw NewFiles.inTheWay(existing)
        }
        let hasOpenedKeychain = try tryKeychain(of: manifest, withSecretsOf: site)

        let keepsConfiguration = text != manifest.configuration
        if !keepsConfiguration { try placeConfiguration(of: manifest) }
        try place(Array(manifest.authorities.utf8), at: site.authorityFile)
        if !site.deviceSecretFile.exists {
            let secret = staging.resolving("device.secret")
            try secret.createRandomSecret()
            try newFiles.place(secret, at: site.deviceSecretFile)
        }
        try placeState(of: manifest, in: site.state)
        return Outcome(
            manifest: manifest, created: newFiles.created.filter { !$0.isFolder },
            keptConfiguration: keepsConfiguration, site: site, hasOpenedKeychain: hasOpenedKeychain)
    }

    /// Opens and checks the staged keychain if a file holds its key or passphrase. Returns whether one does.
    private func tryKeychain(of manifest: BackupManifest, withSecretsOf site: KeychainSite) throws -> Bool {
        let kind = try manifest.keychain.unlockKind()
        guard kind != .token, let file = site.file(holding: kind), file.exists else { return false }
        let secret = try site.unlockSecret(kind)
        let store = try SQLiteStore(in: stagedState.path)
        guard let keychain = try? Keychain(opening: store, with: secret, deviceSecret: nil) else {
            throw KeychainError(
                .authenticationFailed, "\(file) does not open the backup's keychain",
                hint: "put there the one that was in force on \(manifest.machine) at \(manifest.created)")
        }
        guard try keychain.verify(discardingDamaged: false).faults.isEmpty else { throw SealedFile.damaged }
        return true
    }

    private mutating func placeConfiguration(of manifest: BackupManifest) throws(Problem) {
        for folder in manifest.folders {
            try newFiles.createFolder(config.folder.resolving(folder.rawValue))
        }
        for (path, bytes) in manifest.files.sorted(by: { $0.key < $1.key }) {
            try place(bytes, at: config.folder.resolving(path.rawValue))
        }
        try place(manifest.configuration, at: config)
    }

    private mutating func placeState(of manifest: BackupManifest, in state: StateFolder) throws(Problem) {
        for folder in [state.path, state.journalFolder, state.keychainFolder] {
            try newFiles.createFolder(folder, permissions: 0o700)
        }
        if let key = manifest.journalKey {
            // Under the packaged units the state folder is root's, and the journal the gateway's own user's.
            try place(key, at: state.defaultJournalKey, permissions: 0o600, ownedLike: state.journalFolder)
        }
        if manifest.hasJournal {
            try newFiles.place(
                JournalLocation(state: stagedState.path).file, at: JournalLocation(state: state.path).file)
        }
        try newFiles.place(stagedState.keychainFile, at: state.keychainFile)
    }

    private mutating func place(
        _ bytes: [UInt8], at target: FilePath, permissions: mode_t = 0o644, ownedLike folder: FilePath? = nil
    ) throws(Problem) {
        let source = staging.resolving("next")
        try source.replace(with: bytes, permissions: permissions)
        try newFiles.place(source, at: target, ownedLike: folder)
    }
}
