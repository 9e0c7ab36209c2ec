import Glibc
import Keychain
import PKI
import Policy
import Support

package struct Setup {
    package let site: KeychainSite
    package private(set) var created: [(path: FilePath, purpose: String)] = []

    package init(site: KeychainSite) { self.site = site }

    package func requireRoom() throws(Problem) {
        guard let taken = [SQLiteStore.file(in: site.state), site.authorityFile].first(where: \.exists) else {
            return
        }
        throw Problem(
            "\(taken) exists already, and `init` never overwrites",
            hint: "name another folder, or move that file away")
    }

    /// Leaves nothing of its own behind if it fails.
    package mutating func run(with authority: NewAuthority) throws {
        do { try createAll(with: authority) } catch {
            for (path, _) in created.reversed() {
                for child in (path == SQLiteStore.folder(in: site.state) ? try? path.children() : nil) ?? [] {
                    unlink(child.text)
                }
                remove(path.text)
            }
            throw error
        }
    }

    private mutating func createAll(with authority: NewAuthority) throws {
        let site = site
        try site.config.folder.createFolder()
        // First and unconditionally, so that of two `init`s at once only one goes on.
        try site.authorityFile.create(Array(authority.chain.suffix(1).map(\.pem).joined().utf8))
        created.append((site.authorityFile, "the CA for callers to trust"))
        let kind: UnlockSecret.Kind =
            site.settings.token != nil ? .token : site.passphraseFile != nil ? .passphrase : .keyFile
        try create(site.config, "the configuration") { try $0.create(Array(Configuration.starterText.utf8)) }
        try create(site.config.folder.resolving("pins"), "for pin files") { try $0.createFolder() }
        try create(site.state, "this machine's data") { try $0.createFolder(permissions: 0o700) }
        if kind == .keyFile {
            try create(site.keyFile, "opens the keychain; back it up, apart from the state") {
                try $0.createRandomSecret()
            }
        }
        try create(site.deviceSecretFile, "binds this-device-only items; leave it out of backups") {
            try $0.createRandomSecret()
        }
        let secret = try site.unlockSecret(kind)
        try create(SQLiteStore.folder(in: site.state), "the keychain") {
            try $0.createFolder(permissions: 0o700)
        }
        let keychain = try Keychain(
            creatingIn: try SQLiteStore(in: site.state, creating: true), under: secret, deviceSecret: nil)
        try keychain.store(authority.key, chain: authority.chain.map(\.der), as: .authority, for: .owner)
        if let fleet = try site.sharedStore() { try keychain.share(through: fleet) }
    }

    private mutating func create(_ path: FilePath, _ purpose: String, _ make: (FilePath) throws -> Void)
        throws
    {
        guard !path.exists else { return }
        try make(path)
        created.append((path, purpose))
    }
}
