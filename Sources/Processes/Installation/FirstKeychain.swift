import Glibc
import Keychain
import Policy
import Support
import Telemetry

/// The keychain that `serve` makes for itself under `keychain.create`, where nobody can run `init`. It makes no
/// unlock secret, since one that ended with a container would take the keychain with it.
package struct FirstKeychain {
    private let site: KeychainSite
    private let declaredAuthority: DeclaredAuthority?

    package init(for configuration: Configuration) {
        site = KeychainSite(configuration)
        declaredAuthority = configuration.authority
    }

    /// Does nothing if this machine or the fleet has a keychain.
    package func createIfWanted() throws(Problem) {
        guard site.settings.isCreatedByServe, !site.state.keychainFile.exists else { return }
        try asProblem {
            let fleet = try site.sharedStore()
            guard try fleet?.revision() ?? 0 == 0 else { return }
            try create(sharingThrough: fleet)
        }
    }

    /// It is made in a folder of its own, so that a start that is cut short leaves no keychain without a CA.
    private func create(sharingThrough fleet: (any KeychainStore)?) throws {
        let secret = try site.unlockSecret(site.firstUnlockKind)
        let authority =
            try declaredAuthority.map {
                try NewAuthority(IdentityParts(readingUnencrypted: $0.files), at: .now)
            }
            ?? NewAuthority(validFrom: .now)
        try site.state.path.createFolder(permissions: 0o700)
        let draft = try TemporaryFolder(in: site.state.path, prefix: "first-keychain", permissions: 0o700)
        defer { draft.remove() }
        do {
            let keychain = try Keychain(
                creatingIn: SQLiteStore(in: draft.path, creating: true), under: secret, deviceSecret: nil)
            try keychain.store(authority.key, chain: authority.chain.map(\.der), as: .authority, for: .owner)
            if let fleet, try !offer(keychain, to: fleet) { return }
        }
        // A replica copies the fleet's keychain as it starts, whoever made it.
        if fleet == nil {
            guard rename(SQLiteStore.folder(in: draft.path).text, site.state.keychainFolder.text) == 0 else {
                throw Problem(
                    "cannot create \(site.state.keychainFolder): \(SystemError.last)",
                    hint: "move away what is there")
            }
            _ = site.state.path.synchronize()
        }
        ServerLog.write(.keychainCreated, ["ca": authority.chain.first?.subject])
    }

    /// Returns false if another replica that started at the same time got there first.
    private func offer(_ keychain: Keychain, to fleet: any KeychainStore) throws(KeychainError) -> Bool {
        do { try keychain.share(through: fleet) } catch {
            guard error.status == .damaged else { throw error }
            return false
        }
        return true
    }
}

extension KeychainSite {
    /// What a new keychain goes under: a token or a passphrase if the settings name one, and otherwise a key file.
    var firstUnlockKind: UnlockSecret.Kind {
        if settings.token != nil { return .token }
        return passphraseFile == nil ? .keyFile : .passphrase
    }
}
