import PKI
import Support

/// Takes in what the files under `identities` and `secrets` hold. Neither writes if nothing is new, so every
/// start and every replica may offer the same files again.
extension Keychain {
    /// Returns the trail's new line, or nil if this chain is the one last taken. So a rollback, or an import
    /// by hand, stands until the files change.
    package func takeIdentity(
        _ key: KeyMaterial, chain: [[UInt8]], named name: String, for access: Access, by author: Author
    ) throws(KeychainError) -> IdentityEvent? {
        let digest = chain.packed.exposed.sha256
        func isNew(to transaction: Transaction) throws(KeychainError) -> Bool {
            guard transaction.version(.current, of: name) != nil else { return true }
            return try transaction.history(of: name).fileDigest != digest
        }
        guard try isNew(to: try view(for: access)) else { return nil }
        return try write(for: access) { transaction -> IdentityEvent? in
            guard try isNew(to: transaction) else { return nil }
            let current = transaction.version(.current, of: name)?.attributes.leaf
            if current?.isForClients == true {
                try chain.first.flatMap(Certificate.init)?.requireClientUse()
            }
            try transaction.store(key, chain: chain, as: .identity(name), .current, by: author)
            try transaction.changeHistory(of: name) { $0.fileDigest = digest }
            return try transaction.history(of: name).events.last
        }
    }

    /// Whether the item that `takeSecret` stores is there.
    package func hasSecret(named name: String, for access: Access) throws(KeychainError) -> Bool {
        try !view(for: access).entries(matching: Query(exactly: try Self.secret(named: name))).isEmpty
    }

    /// Returns whether the value was new. `name` is SERVICE/ACCOUNT.
    package func takeSecret(_ value: Secret, named name: String, for access: Access) throws(KeychainError)
        -> Bool
    {
        let attributes = try Self.secret(named: name)
        let view = try view(for: access)
        if let stored = view.entries(matching: Query(exactly: attributes)).first,
            (try? view.item(in: stored).value) == value
        {
            return false
        }
        try add(Item(attributes, value: value), otherwise: Amendment(value: value), for: access)
        return true
    }

    private static func secret(named name: String) throws(KeychainError) -> Attributes {
        Attributes(.genericPassword, try Query(.genericPassword, named: name).fields)
    }
}
