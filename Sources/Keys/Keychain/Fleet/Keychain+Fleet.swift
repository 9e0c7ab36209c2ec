import Support

/// In a fleet, a replica's own store is a whole keychain: a copy of the shared one, and its this-device-only
/// items. Reads use only that store. A change is made in the shared store first.
extension Keychain {
    package var isShared: Bool { fleet != nil }

    /// Brings the copy up to date, unless the shared keychain is still at `known`. Returns its revision.
    /// Without `known`, it checks every row of the shared keychain, and not only those that have changed.
    package func followFleet(from known: Int? = nil) throws(KeychainError) -> Int? {
        guard let fleet else { return nil }
        if known == nil { state.withLock { $0.sharedSnapshot = nil } }
        if let known, try fleet.revision() == known { return known }
        return try catchUp(with: fleet).head.revision
    }

    /// Copies this keychain to an empty shared store, or checks that the store already holds it. Returns the
    /// this-device-only items, which are not copied.
    @discardableResult
    package func share(through fleet: any KeychainStore) throws(KeychainError) -> [Attributes] {
        let own = try view(for: .owner)
        let (head, rows) = try own.portableContents()
        if try !fleet.commit(head, rows: rows) {
            state.withLock { $0.sharedSnapshot = nil }
            _ = try sharedSnapshot(in: fleet, for: own)
        }
        return own.entries(matching: Query()).filter { !$0.isShared }.map(\.attributes)
    }

    /// Brings the replica's copy up to date, and returns the shared keychain as it was read.
    func catchUp(with fleet: any KeychainStore) throws(KeychainError) -> Snapshot {
        while true {
            // The copy is read before the shared keychain, so that a newer row is never replaced with an older.
            let own = try view(for: .owner)
            let shared = try sharedSnapshot(in: fleet, for: own)
            let (catalog, rows) = own.snapshot.changes(toFollow: shared)
            if rows.isEmpty, catalog.presence == own.snapshot.catalog.presence { return shared }
            if try commit(catalog, rows: rows, after: own.snapshot.head, keys: own.keys, to: store) {
                return shared
            }
        }
    }

    /// Commits to the fleet's store and then to the replica's own. `before` is the replica's store without the
    /// change. Returns false, having changed nothing, if another writer has committed since either was read.
    func commit(
        _ change: Transaction, madeOn before: Snapshot, to fleet: any KeychainStore, readAs shared: Snapshot
    )
        throws(KeychainError) -> Bool
    {
        var catalog = shared.catalog
        catalog.presence = change.snapshot.catalog.presence
        var sharedRows: RowChanges = [:]
        // Deletions, and changes to rows that are or were this-device-only.
        var ownRows: RowChanges = [:]
        for (id, body) in change.changedRows {
            let old = before.entries[id]
            let newShared = change.snapshot.entries[id].flatMap { $0.isShared ? $0 : nil }
            if newShared == nil || old?.isShared == false { ownRows.updateValue(body, forKey: id) }
            if newShared != nil || old?.isShared == true {
                sharedRows.updateValue(newShared?.body, forKey: id)
                catalog.rowDigests[id] = newShared?.digest
            }
        }
        let changesFleet = !sharedRows.isEmpty || catalog.presence.packed != shared.catalog.presence.packed
        if changesFleet {
            guard try commit(catalog, rows: sharedRows, after: shared.head, keys: change.keys, to: fleet)
            else { return false }
        }
        let isStoredHere = try commit(
            change.snapshot.catalog, rows: change.changedRows, after: before.head, keys: change.keys,
            to: store)
        if isStoredHere { return true }
        guard changesFleet else { return false }
        // The fleet has the change, so the transaction must not run again. The replica's own rows are stored
        // here, and `catchUp` brings the shared ones.
        while !ownRows.isEmpty {
            var own = try view(for: .owner).snapshot
            for id in ownRows.keys { own.catalog.rowDigests[id] = change.snapshot.catalog.rowDigests[id] }
            if try commit(own.catalog, rows: ownRows, after: own.head, keys: change.keys, to: store) { break }
        }
        _ = try? catchUp(with: fleet)
        return true
    }

    static let anotherKeychain = KeychainError(
        .damaged, "the database holds another keychain than this replica's, or it was tampered with",
        hint:
            "to join that fleet, start with an empty `state`; to mend the database, see fleet.md in the manual"
    )

    private func commit(
        _ catalog: Catalog, rows: RowChanges, after head: StoreHead, keys: Keyring,
        to store: any KeychainStore
    ) throws(KeychainError) -> Bool {
        try store.commit(
            try catalog.head(revision: head.revision + 1, keyring: head.keyring, keys: keys), rows: rows)
    }

    /// Reads the shared keychain. It throws unless every row is authentic and the keyring is this replica's.
    private func sharedSnapshot(in fleet: any KeychainStore, for own: Transaction) throws(KeychainError)
        -> Snapshot
    {
        let earlier = state.withLock { $0.sharedSnapshot }
        do throws(KeychainError) {
            let shared =
                if let earlier { try earlier.updated(from: fleet, keys: own.keys) } else {
                    try Snapshot(of: fleet, keys: own.keys, earlier: own.snapshot)
                }
            if shared.damaged.isEmpty {
                // The catalog vouches for the keyring, so another one can only come from a rekey. The keys are
                // compared too, since another process may have followed it for this replica's copy.
                let isCurrent =
                    shared.head.keyring == own.snapshot.head.keyring
                    && own.keys.classes[.afterFirstUnlock] != nil
                let rekey = isCurrent ? nil : try PendingRekey(to: shared.head)
                state.withLock { state in
                    state.sharedSnapshot = shared
                    state.pendingRekey = rekey
                }
                if let rekey { throw rekey.error }
                return shared
            }
        } catch {
            guard error.status == .damaged else { throw error }
        }
        state.withLock { $0.sharedSnapshot = nil }
        throw Self.anotherKeychain
    }
}

extension Transaction {
    /// The first commit of a store on another machine: everything but the this-device-only items.
    func portableContents() throws(KeychainError) -> (head: StoreHead, rows: [RowID: [UInt8]]) {
        guard snapshot.damaged.isEmpty else { throw .damaged("a row") }
        let shared = snapshot.entries.filter { $0.value.isShared }
        var catalog = snapshot.catalog
        catalog.rowDigests = shared.mapValues(\.digest)
        let head = try catalog.head(revision: 1, keyring: snapshot.head.keyring, keys: keys)
        return (head, shared.mapValues(\.body))
    }
}

extension Snapshot {
    /// What makes this replica's copy hold the shared keychain's items, beside its own.
    func changes(toFollow shared: Snapshot) -> (catalog: Catalog, rows: RowChanges) {
        var rows: RowChanges = [:]
        var catalog = catalog
        catalog.presence = shared.catalog.presence
        for id in Set(entries.keys).union(shared.entries.keys) {
            let held = entries[id]
            let wanted = shared.entries[id]
            if let held, !held.isShared { continue }
            guard held?.digest != wanted?.digest else { continue }
            rows.updateValue(wanted?.body, forKey: id)
            catalog.rowDigests[id] = wanted?.digest
        }
        return (catalog, rows)
    }
}

extension Snapshot.Entry {
    var isShared: Bool { !attributes.protection.isThisDeviceOnly }
    fileprivate var body: [UInt8] { sealed.packed.exposed }
}
