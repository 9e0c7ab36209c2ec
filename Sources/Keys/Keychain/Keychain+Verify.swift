import Support

/// What `pingate keychain verify` found.
package struct Verification: Sendable, Packable {
    /// Items whose values were opened.
    package var opened = 0
    /// Items whose rows are authentic, but whose values need a key that is not at hand.
    package var sealed = 0
    /// A sentence for each damaged row.
    package var faults: [String] = []

    init() {}

    package func pack(into packer: inout Packer) { packer.put(opened, sealed, faults) }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        opened = try unpacker.take()
        sealed = try unpacker.take()
        faults = try unpacker.take()
    }
}

extension Keychain {
    /// Reads everything afresh from the store and opens all that can be opened.
    package func verify(discardingDamaged: Bool) throws(KeychainError) -> Verification {
        state.withLock { $0.snapshot = nil }
        // In a fleet, a damaged row is first restored from the shared keychain, so that it is not discarded.
        _ = try followFleet()
        let view = try view(for: .owner)
        var report = Verification()
        var damaged = view.snapshot.damaged
        for id in damaged.sorted() {
            let isKnown = view.snapshot.catalog.rowDigests[id] != nil
            report.faults.append(
                "row \(id) " + (isKnown ? "is missing or was changed" : "does not belong here"))
        }
        for entry in view.snapshot.entries.values {
            // Every row is checked, but the counts are of the items that a listing shows.
            let count = entry.attributes.isBookkeeping ? 0 : 1
            do {
                _ = try view.item(in: entry)
                report.opened += count
            } catch  where error.status == .damaged {
                report.faults.append(error.description)
                damaged.insert(entry.id)
            } catch {
                report.sealed += count
            }
        }
        if discardingDamaged, !damaged.isEmpty {
            try write(for: .owner) { transaction in
                // A row that another writer has replaced since is sound.
                for id in damaged
                where transaction.snapshot.catalog.rowDigests[id] == view.snapshot.catalog.rowDigests[id] {
                    transaction.discard(id)
                }
            }
        }
        return report
    }

    /// What unlocks the keychain, and what is enrolled for presence.
    package func secretKinds() throws(KeychainError) -> (
        unlock: UnlockSecret.Kind, presence: UnlockSecret.Kind?
    ) {
        let snapshot = try view(for: .owner).snapshot
        return (try Keyring.lock(in: snapshot.head.keyring).kind, snapshot.catalog.presence?.lock.kind)
    }
}
