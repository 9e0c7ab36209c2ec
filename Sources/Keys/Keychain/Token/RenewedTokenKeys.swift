import CP11Kit
import PKI
import Support

/// Each renewal makes a key in the token, which would fill up if none were ever destroyed. Those keys are
/// marked, so that no key that a person made is destroyed.
extension TokenReference {
    fileprivate static let renewalMark = Array("renewal:".utf8)

    fileprivate var isFromRenewal: Bool { keyID?.starts(with: Self.renewalMark) ?? false }

    fileprivate func destroyKey() throws(KeychainError) {
        try withSession { session, name throws(KeychainError) in
            for half in [CKO_PRIVATE_KEY, CKO_PUBLIC_KEY] {
                guard let object = try session.find(half, name) else { continue }
                try TokenSession.check(
                    session.functions.C_DestroyObject?(session.handle, object), "destroy a key")
            }
        }
    }
}

extension KeyMaterial {
    /// Has the token that holds an identity's key make that key's successor.
    init(generating algorithm: KeyAlgorithm, inTokenOf identity: Item) throws(KeychainError) {
        let name = identity.attributes.name
        guard let model = try? TokenReference(unpacking: identity.value) else {
            throw .damaged("the private key of \(name.quoted)")
        }
        let keyID = TokenReference.renewalMark + [UInt8].random(count: 12)
        var reference = TokenReference(uri: model.uri, keyID: keyID, pin: model.pin)
        reference.staysLoggedIn = identity.attributes.protection.survivesLock
        try self.init(generating: algorithm, as: reference, label: name)
    }
}

extension Transaction {
    /// Call this once the transaction is committed. A key that cannot be destroyed now is left in its token.
    func destroyRenewedTokenKeys(droppedSince before: Snapshot) {
        for id in changedRows.keys {
            guard let old = before.entries[id], old.attributes.isInToken else { continue }
            let versions = snapshot.candidates(for: Query(.identity, [.label: old.attributes.name]))
            guard !versions.contains(where: { $0.attributes.publicKey == old.attributes.publicKey }),
                var reference = try? TokenReference(unpacking: item(in: old).value), reference.isFromRenewal
            else { continue }
            reference.staysLoggedIn = old.attributes.protection.survivesLock
            try? reference.destroyKey()
        }
    }
}
