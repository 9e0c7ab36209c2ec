import PKI
import Support

/// One consistent view of the keychain, for one caller, and the changes to be committed together.
struct Transaction {
    private static let itemLimit = 10_000
    static let sizeLimit = 64 << 20

    var snapshot: Snapshot
    var keys: Keyring
    let deviceSecret: Secret?
    let access: Access
    /// Nil unless the caller has given the presence passphrase or PIN.
    let presenceKeys: PresenceKeys?
    private(set) var changedRows: RowChanges = [:]
    /// Whether the transaction is a rekey.
    private(set) var hasNewKeys = false

    /// An identity's bookkeeping is found only by its stage, which a history does not have.
    func entries(matching query: Query) -> [Snapshot.Entry] {
        let namesStage = query.fields[.stage]?.isEmpty == false
        return snapshot.candidates(for: query).filter {
            query.matches($0.attributes) && access.covers($0.attributes)
                && (namesStage || !$0.attributes.isBookkeeping)
        }
    }

    /// Throws unless exactly one item matches.
    func entry(matching query: Query) throws(KeychainError) -> Snapshot.Entry {
        let found = entries(matching: query)
        guard found.count <= 1 else {
            throw KeychainError(
                .parameter, "\(found.count) items match \(query)",
                hint: "tell them apart with --group or --attribute; `pingate keychain list --json` shows them"
            )
        }
        if let entry = found.first { return entry }
        guard snapshot.damaged.isEmpty else { throw .damaged("a row that may hold the \(query)") }
        let command = query.itemClass == .identity ? "identity list" : "keychain list"
        throw KeychainError(
            .itemNotFound, "the keychain has no \(query)", hint: "`pingate \(command)` shows what it has")
    }

    func id(of attributes: Attributes) -> RowID { RowID(keys.index.tag(for: attributes.primaryKey)) }

    func item(in entry: Snapshot.Entry) throws(KeychainError) -> Item {
        if let value = entry.sealed.value(id: entry.id, wrappers: try wrappers(for: entry.attributes)) {
            return Item(entry.attributes, value: value)
        }
        let name = entry.attributes.name.quoted
        guard entry.attributes.protection.isThisDeviceOnly else { throw .damaged("the item \(name)") }
        throw KeychainError(
            .notAvailable, "the item \(name) belongs to another device",
            hint: "read it where it was stored, or store it again here")
    }

    /// Adds the item, or replaces the one with the same primary key.
    mutating func put(_ item: Item) throws(KeychainError) {
        try item.attributes.validate()
        guard item.value.count <= Item.valueLimit else { throw Item.tooLarge }
        guard !item.attributes.isHistory else {
            throw KeychainError(
                .parameter, "the name \(item.attributes.name.quoted) is the keychain's own",
                hint: "choose another service")
        }
        try requireAccess(to: [item.attributes] + allStages(of: item.attributes))
        if item.attributes.isInToken { try access.requireOwner(to: "use a token") }
        if let replaced = snapshot.entries[id(of: item.attributes)] {
            try requireKeys(toChange: replaced.attributes)
        }
        try seal(item)
    }

    /// Throws if any version of the identity is in a group that is not the caller's.
    func requireAccess(toIdentity name: String) throws(KeychainError) {
        try requireAccess(to: allStages(of: Attributes(.identity, [.label: name])))
    }

    private func requireAccess(to items: [Attributes]) throws(KeychainError) {
        guard let closed = items.first(where: { !access.covers($0) }) else { return }
        throw KeychainError(
            .missingEntitlement, "this user is not in the access group of \(closed.name.quoted)",
            hint: "choose another --group or name, or have the user added to keychain.access_groups")
    }

    /// Like `put`, without its checks: for what the keychain writes on its own account.
    mutating func seal(_ item: Item) throws(KeychainError) {
        let id = id(of: item.attributes)
        let wrappers = try wrappers(for: item.attributes)
        let sealed = try SealedItem(item, id: id, metadataKey: keys.metadata, wrappers: wrappers)
        write(sealed, item.attributes, id: id)
    }

    /// The stored stages of an identity or the CA, in any group: another group may not add a stage to them.
    private func allStages(of item: Attributes) -> [Attributes] {
        guard item.itemClass.isSigner else { return [] }
        let sameName = Query(item.itemClass, [.label: item.name])
        return snapshot.candidates(for: sameName).map(\.attributes).filter(sameName.matches)
    }

    private mutating func write(_ sealed: SealedItem, _ attributes: Attributes, id: RowID) {
        let body = sealed.packed.exposed
        changedRows[id] = body
        snapshot.insert(
            Snapshot.Entry(
                id: id, attributes: attributes, sealed: sealed, digest: body.sha256, size: body.count))
    }

    /// Moves every item's key under a new class key. Returns the items that could not be moved, and are gone.
    mutating func rekey(from old: UnlockSecret, to new: UnlockSecret, keeping kept: [Protection] = [])
        throws(KeychainError) -> [Attributes]
    {
        keys = try Keyring(opening: snapshot.head.keyring, with: old)
        let before = self
        keys.renewClassKeys(for: new.kind, keeping: kept)
        snapshot.catalog.classChecks = keys.classChecks
        snapshot.head.keyring = try keys.locked(under: new)
        hasNewKeys = true
        var lost: [Attributes] = []
        for entry in before.snapshot.entries.values {
            if let from = try? before.outerKey(for: entry.attributes),
                let to = try? outerKey(for: entry.attributes),
                let sealed = try entry.sealed.rewrapped(id: entry.id, from: from, to: to)
            {
                write(sealed, entry.attributes, id: entry.id)
            } else {
                discard(entry.id)
                if !entry.attributes.isBookkeeping { lost.append(entry.attributes) }
            }
        }
        return lost
    }

    mutating func remove(_ entry: Snapshot.Entry) throws(KeychainError) {
        try requireKeys(toChange: entry.attributes)
        discard(entry.id)
    }

    /// Deletes a row even if the keychain is locked, or the item asks for presence.
    mutating func discard(_ id: RowID) {
        changedRows.updateValue(nil, forKey: id)
        snapshot.remove(id)
    }

    func checkLimits() throws(KeychainError) {
        let entries = snapshot.entries.values
        let size = entries.reduce(0) { $0 + $1.size }
        let isFewEnough =
            entries.count <= Self.itemLimit
            || entries.count { !$0.attributes.isBookkeeping } <= Self.itemLimit
        if isFewEnough, size <= Self.sizeLimit { return }
        throw KeychainError(
            .dataTooLarge, "a keychain is limited to 10,000 items and 64 MiB",
            hint: "delete items that are not in use")
    }

    /// The keys around an item's own key, innermost first. Throws if one is not at hand.
    private func wrappers(for item: Attributes) throws(KeychainError) -> [SealingKey] {
        let outer = try outerKey(for: item)
        guard let inner = try presenceKey(for: item) else { return [outer] }
        return [inner, outer]
    }

    /// The key of the item's protection class, mixed with the device secret for a this-device-only item.
    private func outerKey(for item: Attributes) throws(KeychainError) -> SealingKey {
        let classKey = try classKey(for: item)
        guard item.protection.isThisDeviceOnly else { return classKey }
        guard let deviceSecret else {
            throw KeychainError(
                .notAvailable, "\(item.name.quoted) is for this device only, but there is no device secret",
                hint: "set keychain.device_secret_file to a file of at least 32 random bytes")
        }
        return SealingKey(hashing: deviceSecret, keyedBy: classKey.bytes)
    }

    /// Changing an item takes what reading it takes: an unlocked keychain and the presence secret, if it asks.
    private func requireKeys(toChange item: Attributes) throws(KeychainError) {
        _ = try classKey(for: item)
        _ = try presenceKey(for: item)
    }

    private func classKey(for item: Attributes) throws(KeychainError) -> SealingKey {
        guard snapshot.catalog.classChecks[item.protection] != nil else {
            throw KeychainError(
                .notAvailable, "\(item.protection) needs a keychain that is under a passphrase or a token",
                hint: "set one with `pingate keychain rekey`, or choose another --protection")
        }
        guard let key = keys.classes[item.protection] else {
            throw KeychainError(
                .locked,
                item.protection.survivesLock
                    ? "the keychain has been rekeyed since this process unlocked it"
                    : "\(item.name.quoted) is \(item.protection), and the keychain is locked",
                hint: "run `pingate keychain unlock`")
        }
        return key
    }

    private func presenceKey(for item: Attributes) throws(KeychainError) -> SealingKey? {
        guard let presence = item.presence else { return nil }
        guard snapshot.catalog.presence != nil else {
            throw KeychainError(
                .notAvailable, "no presence passphrase or token is enrolled",
                hint: "run `pingate keychain enroll`")
        }
        guard let presenceKeys else {
            throw KeychainError(
                .presenceRequired, "\(item.name.quoted) needs the presence passphrase or PIN",
                hint: "run this on a terminal, or give --presence-file FILE")
        }
        return presenceKeys[presence]
    }
}
