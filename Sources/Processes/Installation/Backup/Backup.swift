import Glibc
import Journal
import KeyAgent
import Keychain
import Policy
import Support
import Telemetry

/// Gathers a gateway into one sealed file. It changes nothing, so the gateway may be running.
package struct Backup {
    private let site: KeychainSite
    private let keychain: any KeychainService

    package init(of site: KeychainSite, keychain: any KeychainService) {
        self.site = site
        self.keychain = keychain
    }

    package func seal(wrapping wrap: (Secret) throws -> WrappedFileKey, to write: SealedFile.Writer) throws
        -> BackupManifest
    {
        let journal = try journalCopy()
        defer { if let journal { close(journal.number) } }
        let manifest = try manifest(hasJournal: journal != nil)
        try BackupFile.seal(
            manifest, journal: { try journal?.read(upTo: $0) ?? [] }, wrapping: wrap, to: write)
        return manifest
    }

    /// An open file that has no name any more, so that no unsealed copy outlasts the command. Nil without a journal.
    private func journalCopy() throws(Problem) -> Descriptor? {
        let folder = try TemporaryFolder(prefix: "pingate-backup", permissions: 0o700)
        defer { folder.remove() }
        let file = folder.path.resolving("journal")
        guard try JournalLocation(state: site.state.path).copy(to: file) else { return nil }
        let descriptor = open(file.text, O_RDONLY | O_CLOEXEC)
        guard descriptor >= 0 else { throw Problem("cannot read \(file): \(SystemError.last)") }
        return Descriptor(descriptor)
    }

    private func manifest(hasJournal: Bool) throws -> BackupManifest {
        let copy: SealedCopy = try keychain.ask(.sealedCopy)
        // A backup is most wanted when something is wrong, so an error in the rules does not stop it.
        let loaded = Configuration.read(site.config)
        var named = loaded.sources.files
        guard let configuration = named.removeValue(forKey: site.config) else {
            throw loaded.errors.first ?? Problem("cannot read \(site.config)")
        }
        var files: [InnerPath: [UInt8]] = [:]
        var outside: [FilePath] = []
        for (path, bytes) in named.sorted(by: { $0.key < $1.key }) {
            // With `..` after a symbolic link, two different files can seem to have one path.
            if let inner = InnerPath(path, in: site.config.folder), files[inner, default: bytes] == bytes {
                files[inner] = bytes
            } else {
                outside.append(path)
            }
        }
        let journalKey = site.state.defaultJournalKey
        return BackupManifest(
            created: .now, machine: machineName, keychain: copy,
            authorities: try Authorities(in: keychain).bundle,
            configuration: configuration, files: files,
            folders: loaded.sources.folders.compactMap { InnerPath($0, in: site.config.folder) },
            journalKey: journalKey.exists ? try journalKey.read(limit: 4096) : nil, hasJournal: hasJournal,
            omissions: [secretOmission(try copy.unlockKind())] + copy.omissions
                + outside.map { "\($0), which is outside the configuration's folder" }
                + settingOmissions(loaded) + (loaded.configuration?.declaredOmissions ?? []))
    }

    /// With the secret in it, the backup's passphrase alone would open keys that may never be exported.
    private func secretOmission(_ kind: UnlockSecret.Kind) -> String {
        switch kind {
        case .keyFile: "\(site.keyFile), which opens the keychain"
        case .passphrase: "the keychain's passphrase"
        case .token: "the token that opens the keychain, and its PIN"
        }
    }

    private func settingOmissions(_ loaded: LoadOutcome) -> [String] {
        var omissions: [String] = []
        if let error = loaded.errors.first {
            omissions.append("any file that loading did not reach, because of \(error)")
        }
        if let key = loaded.configuration?.journalKeyFile, key != site.state.defaultJournalKey {
            omissions.append("\(key), which seals the journal")
        }
        if let database = site.settings.database {
            omissions.append("the records of the fleet's other replicas")
            if let file = database.passwordFile { omissions.append("\(file), the database's password") }
        }
        return omissions
    }
}

extension Configuration {
    /// What `ca`, `identities` and `secrets` read or run. Those files hold keys and secrets in the clear, so the
    /// backup's passphrase alone would open them.
    fileprivate var declaredOmissions: [String] {
        let ofIdentities = identities.flatMap { identity -> [String] in
            if case .command(let words, _)? = identity.renewal?.issuer, let program = words.first {
                return ["the command \(program.quoted), which renews \(identity.name.quoted)"]
            }
            return identity.files.map { "\($0), which the identity \(identity.name.quoted) follows" }
        }
        let ofAuthority = (authority?.files ?? []).map { "\($0), which the CA follows" }
        return ofAuthority + ofIdentities
            + secrets.map { "\($0.file), which the secret \($0.name.quoted) follows" }
    }
}
