import Support

/// A search by attributes. What it leaves unsaid matches anything.
package struct Query: Sendable, Packable, CustomStringConvertible {
    package var itemClass: ItemClass?
    package var fields: [Field: String]
    package var group: String?

    package init(_ itemClass: ItemClass? = nil, _ fields: [Field: String] = [:], group: String? = nil) {
        self.itemClass = itemClass
        self.fields = fields
        self.group = group
    }

    /// A password named `SERVICE/ACCOUNT`, or `SERVER/ACCOUNT`. The account may hold further slashes.
    package init(_ itemClass: ItemClass, named name: String) throws(KeychainError) {
        let halves = name.split(separator: "/", maxSplits: 1, omittingEmptySubsequences: false).map(
            String.init)
        guard halves.count == 2, !halves.contains("") else {
            throw KeychainError(
                .parameter, "\(name.quoted) is not SERVICE/ACCOUNT", hint: "write it like psp/live")
        }
        self.init(
            itemClass, [itemClass == .internetPassword ? .server : .service: halves[0], .account: halves[1]])
    }

    /// Matches that item alone.
    package init(exactly item: Attributes) {
        let fields = item.itemClass.primaryKey.map { ($0, item.fields[$0] ?? "") }
        self.init(item.itemClass, Dictionary(fields) { first, _ in first }, group: item.group)
    }

    /// Text is compared byte for byte, as it is in a row's identifier.
    func matches(_ item: Attributes) -> Bool {
        (itemClass ?? item.itemClass) == item.itemClass && (group ?? item.group) == item.group
            && fields.allSatisfy { $1.utf8.elementsEqual((item.fields[$0] ?? "").utf8) }
    }

    package var description: String {
        guard let itemClass else { return "such item" }
        return itemClass == .authority
            ? "such CA" : "\(itemClass) \(Attributes(itemClass, fields).name.quoted)"
    }

    package func pack(into packer: inout Packer) { packer.put(itemClass, fields, group) }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        self.init(try unpacker.take(), try unpacker.take(), group: try unpacker.take())
    }
}

/// Which items someone may see and change.
package enum Access: Sendable, Equatable {
    /// Whoever holds the keychain's files and its unlock secret.
    case owner
    case groups([String])

    /// Holds no items. Its users may do what the proxy may, and no more.
    package static let gatewayGroup = "gateway"

    func covers(_ item: Attributes) -> Bool {
        guard case .groups(let groups) = self else { return true }
        return item.itemClass != .authority && groups.contains(item.group)
    }

    package func requireOwner(to action: String) throws(KeychainError) {
        guard self != .owner else { return }
        throw KeychainError(
            .missingEntitlement, "only the keychain's owner may \(action)",
            hint: "run this as the key agent's user, or as root")
    }
}
