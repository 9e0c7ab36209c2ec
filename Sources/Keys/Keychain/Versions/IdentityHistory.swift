import Support

/// What the keychain remembers of an identity besides its versions. It is an item of its own, so it is sealed,
/// shared by a fleet and changed in the same commit as the identity, and it outlasts a removal.
struct IdentityHistory: Packable {
    static let format = 1
    static let eventLimit = 200
    /// No argument can hold a NUL, so no item that a user has stored has this service.
    static let service = "pingate.history\0"

    /// The access group whose users may read the trail.
    var group = Attributes.defaultGroup
    /// Oldest first.
    var events: [IdentityEvent] = []
    /// The digest of the chain that was last taken from the identity's files.
    var fileDigest: [UInt8]?
    var renewal = RenewalState()

    init() {}

    func pack(into packer: inout Packer) { packer.put(Self.format, group, events, fileDigest, renewal) }

    init(from unpacker: inout Unpacker) throws(Malformed) {
        guard try Int(from: &unpacker) == Self.format else { throw Malformed() }
        group = try unpacker.take()
        events = try unpacker.take()
        fileDigest = try unpacker.take()
        renewal = try unpacker.take()
    }
}

extension Attributes {
    var isHistory: Bool { itemClass == .genericPassword && fields[.service] == IdentityHistory.service }

    /// What the keychain keeps about an identity for its own use. Listings, exports and the limit on the
    /// number of items pass over it.
    var isBookkeeping: Bool {
        isHistory || (itemClass == .identity && (stage == .previous || stage == .renewing))
    }

    fileprivate static func history(of name: String) -> Attributes {
        Attributes(.genericPassword, [.service: IdentityHistory.service, .account: name])
    }
}

/// These ignore access groups: whoever may change an identity adds to its trail, and nobody may edit one.
extension Transaction {
    func history(of name: String) throws(KeychainError) -> IdentityHistory {
        guard let entry = historyEntry(of: name) else { return IdentityHistory() }
        // The history of another device's identity cannot be opened here, any more than that identity can.
        guard let value = try? item(in: entry).value else { return IdentityHistory() }
        guard let history = try? IdentityHistory(unpacking: value) else {
            throw KeychainError(
                .unimplemented, "the history of \(name.quoted) is from a newer pingate",
                hint: "upgrade pingate here")
        }
        return history
    }

    mutating func changeHistory(of name: String, _ change: (inout IdentityHistory) -> Void)
        throws(KeychainError)
    {
        var history = try history(of: name)
        change(&history)
        history.events = history.events.suffix(IdentityHistory.eventLimit)
        var attributes = Attributes.history(of: name)
        attributes.isExportable = false
        // Each replica has a this-device-only identity of its own, and so must renew it by itself.
        let model = version(.current, of: name) ?? historyEntry(of: name)
        if model?.attributes.protection.isThisDeviceOnly == true, deviceSecret != nil {
            attributes.protection = .afterFirstUnlockThisDeviceOnly
        }
        try seal(Item(attributes, value: history.packed))
    }

    mutating func note(
        _ action: IdentityEvent.Action, of version: Attributes, by author: Author, at now: Timestamp
    ) throws(KeychainError) {
        let event = IdentityEvent(
            time: now, action: action, serialNumber: version.leaf?.serialNumber,
            stage: version.stage ?? .current, author: author)
        try changeHistory(of: version.name) { history in
            history.group = version.group
            history.events.append(event)
        }
    }

    private func historyEntry(of name: String) -> Snapshot.Entry? {
        snapshot.entries[id(of: .history(of: name))]
    }
}

extension Keychain {
    /// Oldest first. Empty for an identity that is in none of the caller's groups.
    package func trail(of name: String, for access: Access) throws(KeychainError) -> [IdentityEvent] {
        let history = try view(for: access).history(of: name)
        if case .groups(let groups) = access, !groups.contains(history.group) { return [] }
        return history.events
    }
}
