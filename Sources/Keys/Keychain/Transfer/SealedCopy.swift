import Support

/// A keychain as its store holds it, for a backup. Nothing in it can be read without the keychain's own secret.
package struct SealedCopy: Sendable, Packable {
    private let keyring: [UInt8]
    private let catalog: [UInt8]
    private let rows: [RowID: [UInt8]]
    /// The items that `keychain list` shows in the copy. An identity's trail and old versions are further rows.
    package let itemCount: Int
    /// A phrase for each item, or part of one, that is not in the copy.
    package let omissions: [String]

    fileprivate init(head: StoreHead, rows: [RowID: [UInt8]], itemCount: Int, omissions: [String]) {
        keyring = head.keyring
        catalog = head.catalog
        self.rows = rows
        self.itemCount = itemCount
        self.omissions = omissions
    }

    package func unlockKind() throws(KeychainError) -> UnlockSecret.Kind {
        try Keyring.lock(in: keyring).kind
    }

    /// Makes a new keychain of this copy in the folder `state`.
    package func write(in state: FilePath) throws(KeychainError) {
        let head = StoreHead(revision: 1, keyring: keyring, catalog: catalog)
        guard try SQLiteStore(in: state, creating: true).commit(head, rows: rows) else {
            throw KeychainError(.duplicateItem, "there is a keychain in \(state) already")
        }
    }

    package func pack(into packer: inout Packer) { packer.put(keyring, catalog, rows, itemCount, omissions) }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        keyring = try unpacker.take()
        catalog = try unpacker.take()
        rows = try unpacker.take()
        itemCount = try unpacker.take()
        omissions = try unpacker.take()
    }
}

extension Keychain {
    /// Opens no item's value, so it works while the keychain is locked.
    package func sealedCopy() throws(KeychainError) -> SealedCopy {
        let view = try view(for: .owner)
        let (head, rows) = try view.portableContents()
        let listed = view.entries(matching: Query())
        // The versions of one identity share a phrase.
        let omissions = Set(listed.compactMap(\.attributes.omissionFromCopy))
        return SealedCopy(
            head: head, rows: rows, itemCount: listed.count { rows[$0.id] != nil },
            omissions: omissions.sorted())
    }
}

extension Attributes {
    fileprivate var omissionFromCopy: String? {
        if protection.isThisDeviceOnly { return "\(itemClass) \(name.quoted), which is for this device only" }
        return isInToken ? "the key of \(itemClass) \(name.quoted), which is in a token" : nil
    }
}
