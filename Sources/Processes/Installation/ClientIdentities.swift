import KeyAgent
import Keychain
import PKI
import Support

/// The client identities in a keychain, and the ways to add one.
package struct ClientIdentities {
    /// What an import brings to an identity.
    package enum Import {
        /// A key with its chain, which replaces any identity of that name.
        case key(KeyMaterial, chain: [Certificate])
        /// Certificates for a key that the keychain has already.
        case certificates([Certificate])
    }

    private let keychain: any KeychainService

    package init(in keychain: any KeychainService) { self.keychain = keychain }

    package func all() throws(KeychainError) -> [StoredIdentity] {
        try keychain.items(matching: Query(.identity)).map(StoredIdentity.init)
    }

    /// The identity in use under that name, followed by any key that awaits its certificate. Never empty.
    package func stages(of name: String) throws(KeychainError) -> [StoredIdentity] {
        let items = try keychain.items(matching: Query(.identity, [.label: name]))
        guard !items.isEmpty else {
            throw KeychainError(
                .itemNotFound, "the keychain has no identity \(name.quoted)",
                hint: "`pingate identity list` shows what it has")
        }
        return items.map(StoredIdentity.init)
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

    /// Returns the identity that is now in use under that name.
    package func add(_ new: Import, as name: String) throws(KeychainError) -> StoredIdentity? {
        switch new {
        case .key(let key, let chain):
            try keychain.perform(.store(key, chain: chain.map(\.der), .identity(name), .current))
        case .certificates(let certificates):
            try keychain.perform(.attach(certificates.map(\.der), toIdentity: name))
        }
        return try stages(of: name).first
    }
}
