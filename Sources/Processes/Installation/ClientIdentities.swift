import KeyAgent
import Keychain
import PKI
import Support

/// The client identities in a keychain, and the ways to add one.
package struct ClientIdentities {
    /// What an import brings to an identity.
    package enum Import {
        /// A key with its chain.
        case key(KeyMaterial, chain: [Certificate])
        /// Certificates for a key that the keychain has already.
        case certificates([Certificate])
    }

    private let keychain: any KeychainService

    package init(in keychain: any KeychainService) { self.keychain = keychain }

    package func all() throws(KeychainError) -> [StoredIdentity] {
        try keychain.items(matching: Query(.identity)).map(StoredIdentity.init)
    }

    /// The version in use under that name, then those that wait for a date, an order or a certificate, and
    /// last the previous one.
    package func versions(of name: String) throws(KeychainError) -> [StoredIdentity] {
        let listed = try keychain.items(matching: Query(.identity, [.label: name]))
        let previous = try keychain.items(matching: SignerName.identity(name).query(.previous))
        return (listed + previous).map(StoredIdentity.init)
    }

    /// Stores a key to await its certificate, while any identity of that name stays in use. `makeKey` is
    /// called only if the key can be stored, so that no unused key is left in a token.
    package func addPendingKey(for name: String, replacing: Bool, makeKey: () throws -> KeyMaterial) throws
        -> StoredIdentity?
    {
        let pending = SignerName.identity(name).query(.pending)
        guard try replacing || keychain.items(matching: pending).isEmpty else {
            throw KeychainError(
                .duplicateItem, "\(name.quoted) has a key that awaits its certificate",
                hint: "`pingate identity csr` asks for that; add --replace to make another key instead")
        }
        try keychain.perform(.store(try makeKey(), chain: [], .identity(name), .pending))
        return try keychain.items(matching: pending).first.map(StoredIdentity.init)
    }

    /// Returns the version that the import has become. Unless it is `staging`, its dates decide which.
    package func add(_ new: Import, as name: String, staging: Bool) throws(KeychainError) -> StoredIdentity? {
        let given: [Certificate]
        switch new {
        case .key(let key, let chain):
            given = chain
            try keychain.perform(
                .store(key, chain: chain.map(\.der), .identity(name), staging ? .staged : .current))
        case .certificates(let certificates):
            given = certificates
            let ders = certificates.map(\.der)
            try keychain.perform(
                staging ? .upkeep(.stage(ders, forIdentity: name)) : .attach(ders, toIdentity: name))
        }
        // A bundle may also hold the certificate of an older version.
        let candidates = try versions(of: name).filter { $0.chain.first.map(given.contains) ?? false }
        let intended = candidates.filter { $0.item.stage != .previous }
        return intended.max { $0.item.modified < $1.item.modified } ?? candidates.first
    }
}
