import Support

/// A search by attributes. A part that is nil or absent matches anything.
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
        let firstField: Field = itemClass == .internetPassword ? .server : .service
        self.init(itemClass, [firstField: halves[0], .account: halves[1]])
    }

    /// Matches only the item with the same primary key and group.
    package init(exactly item: Attributes) {
        let fields = item.itemClass.primaryKey.map { ($0, item.fields[$0] ?? "") }
        self.init(item.itemClass, Dictionary(fields) { first, _ in first }, group: item.group)
    }

    /// Text is compared byte for byte, as it is in a row's identifier.
    func matches(_ item: Attributes) -> Bool {
        if let itemClass, itemClass != item.itemClass { return false }
        if let group, group != item.group { return false }
        return fields.allSatisfy { field, text in text.utf8.elementsEqual((item.fields[field] ?? "").utf8) }
    }

    /// Worded to follow "the keychain has no".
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
