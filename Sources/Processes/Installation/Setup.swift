import Glibc
import Keychain
import PKI
import Policy
import Support

/// Creates a gateway's files: its configuration, keychain and CA. It overwrites nothing.
package struct Setup {
    package struct CreatedFile {
        package let path: FilePath
        package let purpose: String
    }

    private let site: KeychainSite
    package private(set) var created: [CreatedFile] = []

    /// Fails if there is a gateway there already. A configuration that exists is kept, and says where the
    /// keychain goes.
    package init(config: FilePath) throws {
        site = config.exists ? try KeychainSite(config: config) : KeychainSite(defaultFor: config)
        if let existing = [site.state.keychainFile, site.authorityFile].first(where: \.exists) {
            throw Problem(
                "\(existing) exists already, and `init` never overwrites",
                hint: "name another folder, or move that file away")
        }
        if let fleet = try site.sharedStore(), try fleet.revision() != 0 {
            throw Problem(
                "the database has a keychain already, and `init` never overwrites",
                hint: "a replica needs no `init`: give it the fleet's key, and run `pingate serve`")
        }
    }

    /// If it fails, it removes what it had created.
    package mutating func run(with authority: NewAuthority) throws {
        do {
            try createAll(with: authority)
        } catch {
            removeCreated()
            throw error
        }
    }

    private mutating func createAll(with authority: NewAuthority) throws {
        try site.config.folder.createFolder()
        // This file comes first and must be new, so that of two `init`s at once only one goes on.
        let root = authority.chain.last?.pem ?? ""
        try site.authorityFile.create(Array(root.utf8))
        created.append(CreatedFile(path: site.authorityFile, purpose: "the CA for callers to trust"))

        try create(site.config, "the configuration") { try $0.create(Array(Configuration.starterText.utf8)) }
        try create(site.config.folder.resolving("pins"), "for pin files") { try $0.createFolder() }
        try create(site.state.path, "this machine's data") { try $0.createFolder(permissions: 0o700) }
        if site.firstUnlockKind == .keyFile {
            try create(site.keyFile, "opens the keychain; back it up, apart from the state") {
                try $0.createRandomSecret()
            }
        }
        try create(site.deviceSecretFile, "binds this-device-only items; leave it out of backups") {
            try $0.createRandomSecret()
        }

        let secret = try site.unlockSecret(site.firstUnlockKind)
        try create(site.state.keychainFolder, "the keychain") { try $0.createFolder(permissions: 0o700) }
        let store = try SQLiteStore(in: site.state.path, creating: true)
        let keychain = try Keychain(creatingIn: store, under: secret, deviceSecret: nil)
        try keychain.store(authority.key, chain: authority.chain.map(\.der), as: .authority, for: .owner)
        if let fleet = try site.sharedStore() { try keychain.share(through: fleet) }
    }

    /// Does nothing if `path` exists.
    private mutating func create(_ path: FilePath, _ purpose: String, _ make: (FilePath) throws -> Void)
        throws
    {
        guard !path.exists else { return }
        try make(path)
        created.append(CreatedFile(path: path, purpose: purpose))
    }

    private func removeCreated() {
        for path in created.map(\.path).reversed() {
            // SQLite makes the files in the keychain's folder, so they are not on the list.
            if path == site.state.keychainFolder, let files = try? path.children() {
                for file in files { unlink(file.text) }
            }
            remove(path.text)
        }
    }
}
