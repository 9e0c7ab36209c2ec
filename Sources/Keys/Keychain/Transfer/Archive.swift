import Support

/// What an export holds, and what it had to leave behind.
package struct Archive: Sendable, Packable {
    package var items: [Item] = []
    /// A sentence for each item left out.
    package var omissions: [String] = []

    init() {}

    package func pack(into packer: inout Packer) { packer.put(items, omissions) }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        items = try unpacker.take()
        omissions = try unpacker.take()
    }
}

extension SealedFile {
    package static func seal(
        _ items: [Item], wrapping wrap: (Secret) throws -> WrappedFileKey, to write: Writer
    ) throws {
        let packed = items.packed
        var offset = 0
        let read: Reader = { count in
            defer { offset += count }
            return packed.withBytes { Array($0.dropFirst(offset).prefix(count)) }
        }
        try seal(.items, wrapping: wrap, from: read, to: write)
    }

    package static func items(unwrapping unwrap: (WrappedFileKey) throws -> Secret, from read: Reader) throws
        -> [Item]
    {
        var plain: [UInt8] = []
        try open(.items, unwrapping: unwrap, from: read) { chunk in
            plain += chunk
            guard plain.count <= Transaction.sizeLimit else {
                throw KeychainError(.dataTooLarge, "the export is over 64 MiB")
            }
        }
        guard let items = try? [Item](unpacking: Secret(plain)) else { throw damaged }
        return items
    }
}

extension Keychain {
    /// Fails, rather than make an incomplete backup, if an item is locked or damaged.
    package func export(for access: Access) throws(KeychainError) -> Archive {
        let view = try view(for: access)
        guard view.snapshot.damaged.isEmpty else { throw .damaged("a row") }
        var archive = Archive()
        for entry in view.entries(matching: Query()).sorted(by: { $0.attributes.name < $1.attributes.name }) {
            if let reason = entry.attributes.reasonNotToExport {
                archive.omissions.append(
                    "\(entry.attributes.itemClass) \(entry.attributes.name.quoted) \(reason)")
            } else {
                archive.items.append(try view.item(in: entry))
            }
        }
        return archive
    }

    /// Stores all of the items or none. An item that is here already with the same value is no conflict.
    package func `import`(
        _ items: [Item], replacing: Bool, for access: Access, by author: Author = .thisProcess
    )
        throws(KeychainError)
    {
        try write(for: access) { transaction in
            for item in items {
                if let reason = item.attributes.reasonNotToExport {
                    throw KeychainError(
                        .parameter, "\(item.attributes.name.quoted) cannot be imported: it \(reason)")
                }
                if item.attributes.itemClass == .identity {
                    _ = try OpenSigner(item)
                    try item.attributes.validateSigner()
                }
                if !replacing,
                    let existing = transaction.snapshot.entries[transaction.id(of: item.attributes)],
                    access.covers(existing.attributes)
                {
                    if existing.attributes.isReadable, existing.attributes.chain == item.attributes.chain,
                        try transaction.item(in: existing).value == item.value
                    {
                        continue
                    }
                    throw KeychainError(
                        .duplicateItem, existing.attributes.duplicate.problem.message + ", and it differs",
                        hint: "nothing was imported; add --replace to overwrite such items")
                }
                if item.attributes.itemClass == .identity {
                    try transaction.install(item, by: author)
                } else {
                    try transaction.put(item)
                }
            }
        }
    }
}

extension Attributes {
    /// Why the item may be neither exported nor imported, worded to follow its name. Nil if it may.
    fileprivate var reasonNotToExport: String? {
        if isInToken { return "is in a token" }
        if protection.isThisDeviceOnly { return "is for this device only" }
        if presence != nil { return "asks for presence" }
        return isExportable && itemClass != .authority ? nil : "is not exportable"
    }
}
