import PKI
import Support

/// A rekey of the fleet's keychain, which this replica cannot follow until it is given the new secret.
package struct PendingRekey: Sendable, Equatable, Packable {
    package let kind: UnlockSecret.Kind
    /// Tells one rekey from the next.
    private let keyringDigest: [UInt8]

    init(to head: StoreHead) throws(KeychainError) {
        kind = try Keyring.lock(in: head.keyring).kind
        keyringDigest = head.keyring.sha256
    }

    var error: KeychainError {
        KeychainError(
            .locked, "the fleet's keychain has been rekeyed, and this replica lacks the new \(kind.noun)",
            hint: "give this machine the new \(kind.noun), and run `pingate keychain unlock`")
    }

    package func pack(into packer: inout Packer) { packer.put(kind, keyringDigest) }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        kind = try unpacker.take()
        keyringDigest = try unpacker.take()
    }
}

/// A rekey changes the shared keychain, and each replica follows once it has the new secret. Until then it
/// serves from its copy. The new keys cannot be passed on under the old ones, which a rekey is meant to retire.
///
/// The this-device-only classes keep their keys, since a replica may no longer have the old secret by the
/// time that it would have to move its own items.
extension Keychain {
    package var pendingRekey: PendingRekey? { state.withLock { $0.pendingRekey } }

    /// Takes up a rekey that another replica made. A locked keychain stays locked.
    package func followRekey(with secret: UnlockSecret) throws(KeychainError) {
        guard let fleet else { return }
        let (shared, keys) = try Self.open(fleet, with: secret)
        try adopt(shared, under: keys)
    }

    /// The keys of `store`. If the secret is not that of a replica's copy but the fleet's new one, the copy
    /// follows the rekey first.
    static func keys(of store: any KeychainStore, in fleet: (any KeychainStore)?, with secret: UnlockSecret)
        throws(KeychainError) -> Keyring
    {
        let keyring = try store.head().keyring
        do { return try Keyring(opening: keyring, with: secret) } catch {
            // The same keyring is not tried twice, since a token counts wrong PINs.
            guard let fleet, let head = try? fleet.head(), head.keyring != keyring,
                let (shared, keys) = try? open(fleet, with: secret)
            else { throw error }
            while try !copy(shared, under: keys, to: store) {}
            return keys
        }
    }

    func rekey(_ fleet: any KeychainStore, from old: UnlockSecret, to new: UnlockSecret, destroying: Bool)
        throws(KeychainError)
    {
        let change = try retrying { () throws(KeychainError) -> Transaction? in
            // The shared keychain, and not the copy, in which this replica's own items may hide shared ones.
            let shared = try catchUp(with: fleet)
            guard new.kind != .keyFile || shared.catalog.classChecks[.whenPasscodeSet] == nil || destroying
            else {
                throw KeychainError(
                    .parameter, "a key file would destroy the when-passcode-set items of every replica",
                    hint: "look for them with `pingate keychain list` on each; add --destroy to give them up")
            }
            var change = Transaction(
                snapshot: shared, keys: state.withLock { $0.keys }, deviceSecret: nil, access: .owner,
                presenceKeys: nil)
            let kept = Protection.allCases.filter(\.isThisDeviceOnly)
            if let lost = try change.rekey(from: old, to: new, keeping: kept).first {
                throw .damaged("the item \(lost.name.quoted)")
            }
            let head = try change.snapshot.catalog.head(
                revision: shared.head.revision + 1, keyring: change.snapshot.head.keyring, keys: change.keys)
            return try fleet.commit(head, rows: change.changedRows) ? change : nil
        }
        try adopt(change.snapshot, under: change.keys)
    }

    private func adopt(_ shared: Snapshot, under keys: Keyring) throws(KeychainError) {
        // This is under the lock, so that no reader tries the old keys on the new rows.
        try state.withLock { state throws(KeychainError) in
            while try !Self.copy(shared, under: keys, to: store) {}
            let isLocked = state.isLocked
            state.keys.classes = keys.classes.filter { !isLocked || $0.key.survivesLock }
            state.pendingRekey = nil
            state.availabilityChanges += 1
        }
    }

    private static func open(_ fleet: any KeychainStore, with secret: UnlockSecret) throws(KeychainError)
        -> (Snapshot, Keyring)
    {
        let keyring = try fleet.head().keyring
        let keys = try Keyring(opening: keyring, with: secret)
        let shared = try Snapshot(of: fleet, keys: keys, earlier: nil)
        guard shared.damaged.isEmpty, shared.head.keyring == keyring else { throw anotherKeychain }
        return (shared, keys)
    }

    /// Puts a replica's copy under the shared keychain's keyring. Returns false if another writer got in first.
    private static func copy(_ shared: Snapshot, under keys: Keyring, to store: any KeychainStore)
        throws(KeychainError) -> Bool
    {
        let own: Snapshot
        do { own = try Snapshot(of: store, keys: keys, earlier: nil) } catch {
            throw error.status == .damaged ? anotherKeychain : error
        }
        if own.head.keyring == shared.head.keyring { return true }
        var (catalog, rows) = own.changes(toFollow: shared)
        catalog.classChecks = shared.catalog.classChecks
        for entry in own.entries.values where !entry.isShared {
            let protection = entry.attributes.protection
            if catalog.classChecks[protection] == own.catalog.classChecks[protection] { continue }
            // The rekey was told to destroy when-passcode-set items. Other classes change only outside a fleet.
            guard protection == .whenPasscodeSet else {
                throw KeychainError(
                    .parameter,
                    "\(entry.attributes.name.quoted) would be lost, since the rekey was not the fleet's",
                    hint: "read this replica's own items with the old secret, and start with an empty `state`"
                )
            }
            rows.updateValue(nil, forKey: entry.id)
            catalog.rowDigests[entry.id] = nil
        }
        let head = try catalog.head(revision: own.head.revision + 1, keyring: shared.head.keyring, keys: keys)
        return try store.commit(head, rows: rows)
    }
}
