import Support

/// Every `proof` below is the presence passphrase or PIN, for items that ask for it.
extension Keychain {
    package func items(matching query: Query, for access: Access) throws(KeychainError) -> [Attributes] {
        try view(for: access).entries(matching: query).map(\.attributes)
            .sorted { $0.primaryKey.lexicographicallyPrecedes($1.primaryKey) }
    }

    package func item(matching query: Query, for access: Access, proof: Secret? = nil) throws(KeychainError)
        -> Item
    {
        let view = try view(for: access, proof: proof)
        let entry = try view.entry(matching: query)
        guard entry.attributes.isReadable else {
            throw KeychainError(
                .notExportable,
                "the private key of \(entry.attributes.name.quoted) cannot leave the keychain",
                hint: "only a key that was stored with --exportable can")
        }
        noteUse(of: entry.attributes)
        return try view.item(in: entry)
    }

    /// A generic password as the configuration names it, without a group. The default group's comes first,
    /// so that another group cannot make the name ambiguous by storing an item under it.
    package func password(named name: String, for access: Access) throws(KeychainError) -> Secret {
        var query = try Query(.genericPassword, named: name)
        let view = try view(for: access)
        let usual = Attributes(.genericPassword, query.fields)
        if access.covers(usual), view.snapshot.catalog.rowDigests[view.id(of: usual)] != nil {
            query.group = usual.group
        }
        let entry = try view.entry(matching: query)
        noteUse(of: entry.attributes)
        return try view.item(in: entry).value
    }

    /// Adds an item. If its primary key is taken, applies `otherwise` to that item, or without it fails.
    package func add(_ item: Item, otherwise: Amendment? = nil, for access: Access, proof: Secret? = nil)
        throws(KeychainError)
    {
        try write(for: access, proof: proof) { try $0.add(item, otherwise: otherwise) }
    }

    package func update(_ query: Query, with amendment: Amendment, for access: Access, proof: Secret? = nil)
        throws(KeychainError)
    {
        try write(for: access, proof: proof) { try $0.apply(amendment, to: try $0.entry(matching: query)) }
    }

    package func delete(
        _ query: Query, for access: Access, proof: Secret? = nil, by author: Author = .thisProcess
    )
        throws(KeychainError)
    {
        try write(for: access, proof: proof) { transaction in
            let entry = try transaction.entry(matching: query)
            guard entry.attributes.itemClass != .authority else {
                throw KeychainError(
                    .parameter, "the CA cannot be deleted", hint: "`pingate ca rotate` replaces it")
            }
            guard entry.attributes.itemClass == .identity else { return try transaction.remove(entry) }
            try transaction.removeVersion(entry, by: author)
        }
    }
}

extension Transaction {
    mutating func add(_ item: Item, otherwise: Amendment?) throws(KeychainError) {
        guard !item.attributes.itemClass.isSigner else {
            throw KeychainError(
                .parameter, "this cannot add an identity", hint: "use `pingate identity import`")
        }
        guard let existing = entries(matching: Query(exactly: item.attributes)).first else {
            return try put(item)
        }
        guard let otherwise else { throw existing.attributes.duplicate }
        try apply(otherwise, to: existing)
    }

    fileprivate mutating func apply(_ amendment: Amendment, to entry: Snapshot.Entry) throws(KeychainError) {
        var attributes = entry.attributes
        let changesPrimaryKey = amendment.fields.contains { field, text in
            attributes.itemClass.primaryKey.contains(field) && text != (attributes.fields[field] ?? "")
        }
        if changesPrimaryKey, attributes.isDerived {
            throw KeychainError(.parameter, "the primary key of a \(attributes.itemClass) item cannot change")
        }
        if amendment.value != nil, attributes.isDerived {
            throw KeychainError(
                .parameter, "a certificate's or private key's value cannot change",
                hint: "add the new one, and delete this")
        }
        for (field, text) in amendment.fields { attributes.fields[field] = text.isEmpty ? nil : text }
        attributes.protection = amendment.protection ?? attributes.protection
        attributes.presence = amendment.presence ?? attributes.presence
        attributes.modified = .now
        let value = if let new = amendment.value { new } else { try item(in: entry).value }
        try remove(entry)
        guard snapshot.entries[id(of: attributes)] == nil else { throw attributes.duplicate }
        try put(Item(attributes, value: value))
    }
}

extension Attributes {
    /// Whether the value may be given to a caller. A private key may only if it was stored as exportable.
    var isReadable: Bool { !isInToken && (isExportable || publicKey == nil) }

    var duplicate: KeychainError {
        KeychainError(
            .duplicateItem, "the keychain already has the \(itemClass) \(name.quoted)",
            hint: "`pingate keychain set` replaces a value")
    }
}
