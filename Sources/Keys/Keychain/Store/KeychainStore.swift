import Support

/// A keyed hash of an item's primary key, which tells nothing to whoever lacks the keyring.
package struct RowID: Hashable, Comparable, Sendable, Packable, JSONString {
    package let bytes: [UInt8]

    package init(_ bytes: [UInt8]) { self.bytes = bytes }

    package var description: String { bytes.prefix(8).hex }

    package static func < (left: Self, right: Self) -> Bool {
        left.bytes.lexicographicallyPrecedes(right.bytes)
    }

    package func pack(into packer: inout Packer) { packer.put(bytes) }
    package init(from unpacker: inout Unpacker) throws(Malformed) { bytes = try unpacker.take() }
}

/// The new body of each row that a commit changes. A nil body deletes the row.
package typealias RowChanges = [RowID: [UInt8]?]

/// What a store holds besides its rows.
package struct StoreHead: Sendable, Equatable {
    /// Grows by one with each commit.
    package let revision: Int
    package internal(set) var keyring: [UInt8]
    package let catalog: [UInt8]

    package init(revision: Int, keyring: [UInt8], catalog: [UInt8]) {
        self.revision = revision
        self.keyring = keyring
        self.catalog = catalog
    }
}

/// Somewhere to keep sealed bytes. A store never sees a key, a name or a secret.
package protocol KeychainStore: Sendable {
    /// The head's revision. It must be cheap, since it is asked for before every use of the keychain.
    func revision() throws(KeychainError) -> Int

    func head() throws(KeychainError) -> StoreHead

    /// One row's body, or nil if there is no such row.
    func row(_ id: RowID) throws(KeychainError) -> [UInt8]?

    /// Everything, as of one moment.
    func contents() throws(KeychainError) -> (head: StoreHead, rows: [RowID: [UInt8]])

    /// Durably makes every change or none. Returns false, having changed nothing,
    /// unless the stored revision is the one before `head`'s. An empty store is at revision 0.
    func commit(_ head: StoreHead, rows: RowChanges) throws(KeychainError) -> Bool
}
