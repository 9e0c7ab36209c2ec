import PKI

/// The store at one revision, with every row checked against the catalog.
struct Snapshot: Sendable {
    /// A row whose attributes have been opened. Its value is still sealed.
    struct Entry: Sendable {
        let id: RowID
        let attributes: Attributes
        let sealed: SealedItem
        let digest: [UInt8]
        let size: Int
    }

    /// When more rows than this have changed, one query for all rows is quicker than a query for each.
    private static let singleRowLimit = 100

    var head: StoreHead
    var catalog: Catalog
    private(set) var entries: [RowID: Entry] = [:]
    /// Rows that are missing, or are not what the catalog says.
    private(set) var damaged: Set<RowID> = []
    private var index = EntryIndex()

    /// Reads and checks every row. Rows that `earlier` has already opened are not opened again.
    init(of store: any KeychainStore, keys: Keyring, earlier: Snapshot?) throws(KeychainError) {
        let (head, rows) = try store.contents()
        self.head = head
        catalog = try Catalog(opening: head, with: keys)
        for (id, body) in rows {
            let digest = body.sha256
            guard digest == catalog.rowDigests[id] else { continue }
            if let known = earlier?.entries[id], known.digest == digest {
                insert(known)
            } else if let entry = Entry(opening: body, id: id, keys: keys) {
                insert(entry)
            }
        }
        damaged = Set(rows.keys).union(catalog.rowDigests.keys).subtracting(entries.keys)
    }

    /// The store as it is now. It reads only the rows for which the new catalog has another digest, unless
    /// something is amiss: then it reads everything, to tell damage from a commit that came in between.
    func updated(from store: any KeychainStore, keys: Keyring) throws(KeychainError) -> Snapshot {
        if damaged.isEmpty, let next = try applyingChanges(in: store, keys: keys) { return next }
        return try Snapshot(of: store, keys: keys, earlier: self)
    }

    /// The entries that may match. Only a query without fields gets them all.
    func candidates(for query: Query) -> [Entry] {
        index.candidates(for: query)?.compactMap { entries[$0] } ?? Array(entries.values)
    }

    /// Adds the entry, or replaces the one in its row.
    mutating func insert(_ entry: Entry) {
        if let replaced = entries.updateValue(entry, forKey: entry.id) { index.remove(replaced) }
        index.insert(entry)
        catalog.rowDigests[entry.id] = entry.digest
        damaged.remove(entry.id)
    }

    mutating func remove(_ id: RowID) {
        if let removed = entries.removeValue(forKey: id) { index.remove(removed) }
        catalog.rowDigests[id] = nil
        damaged.remove(id)
    }

    /// Nil if too many rows have changed, or if one of them is not what the catalog says.
    private func applyingChanges(in store: any KeychainStore, keys: Keyring) throws(KeychainError)
        -> Snapshot?
    {
        var next = self
        next.head = try store.head()
        if next.head == head { return self }
        next.catalog = try Catalog(opening: next.head, with: keys)
        let changed = next.catalog.rowDigests.filter { catalog.rowDigests[$0.key] != $0.value }
        guard changed.count <= Self.singleRowLimit else { return nil }
        for id in entries.keys where next.catalog.rowDigests[id] == nil { next.remove(id) }
        for (id, digest) in changed {
            guard let body = try store.row(id), body.sha256 == digest,
                let entry = Entry(opening: body, id: id, keys: keys)
            else { return nil }
            next.insert(entry)
        }
        return next
    }
}

extension Snapshot.Entry {
    fileprivate init?(opening body: [UInt8], id: RowID, keys: Keyring) {
        guard let sealed = try? SealedItem(unpacking: Secret(body)),
            let attributes = sealed.attributes(id: id, metadataKey: keys.metadata)
        else { return nil }
        self.init(id: id, attributes: attributes, sealed: sealed, digest: body.sha256, size: body.count)
    }
}
