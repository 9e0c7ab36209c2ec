import PKI

/// The store at one revision, with every row checked against the catalog.
struct Snapshot: Sendable {
    struct Entry: Sendable {
        let id: RowID
        let attributes: Attributes
        let sealed: SealedItem
        let digest: [UInt8]
        let size: Int
    }

    var head: StoreHead
    var catalog: Catalog
    var entries: [RowID: Entry] = [:]
    /// Rows that are missing, or are not what the catalog says.
    var damaged: Set<RowID> = []

    /// Rows that `earlier` has already opened are not opened again.
    init(of store: any KeychainStore, keys: Keyring, earlier: Snapshot?) throws(KeychainError) {
        let (head, rows) = try store.contents()
        self.head = head
        catalog = try Catalog(opening: head, with: keys)
        for (id, body) in rows {
            let digest = body.sha256
            guard digest == catalog.rowDigests[id] else { continue }
            if let known = earlier?.entries[id], known.digest == digest {
                entries[id] = known
            } else if let sealed = try? SealedItem(unpacking: Secret(body)),
                let attributes = sealed.attributes(id: id, metadataKey: keys.metadata)
            {
                entries[id] = Entry(
                    id: id, attributes: attributes, sealed: sealed, digest: digest, size: body.count)
            }
        }
        damaged = Set(rows.keys).union(catalog.rowDigests.keys).subtracting(entries.keys)
    }
}
