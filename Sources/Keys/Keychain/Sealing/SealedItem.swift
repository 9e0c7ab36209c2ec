import PKI

/// An item as a row holds it. The value is sealed under a key of the item's own, and that key under the key of
/// its protection class. So a rekey seals only the item's key again, and a listing opens only the attributes.
struct SealedItem: Sendable, Packable {
    private let attributes: [UInt8]
    private var itemKey: [UInt8]
    private let value: [UInt8]

    /// Values are padded to a multiple of this, so that a row does not tell a password's length.
    private static let paddingUnit = 64

    /// `wrappers` are the keys around the item's own, innermost first.
    init(_ item: Item, id: RowID, metadataKey: SealingKey, wrappers: [SealingKey]) throws(KeychainError) {
        attributes = try metadataKey.seal(item.attributes.packed, context: context("attributes", id.bytes))
        let key = SealingKey()
        var wrapped = key.bytes
        for wrapper in wrappers {
            wrapped = Secret(
                try wrapper.seal(wrapped, context: context("item key", id.bytes, attributes.sha256)))
        }
        itemKey = wrapped.exposed
        let padding = [UInt8](repeating: 0, count: Self.paddingUnit - item.value.count % Self.paddingUnit)
        value = try key.seal(Packer(item.value, padding).joined, context: context("value", id.bytes))
    }

    func attributes(id: RowID, metadataKey: SealingKey) -> Attributes? {
        metadataKey.open(attributes, context: context("attributes", id.bytes), as: Attributes.self)
    }

    func value(id: RowID, wrappers: [SealingKey]) -> Secret? {
        let binding = context("item key", id.bytes, attributes.sha256)
        var key = Secret(itemKey)
        for wrapper in wrappers.reversed() {
            guard let inner = wrapper.open(key.exposed, context: binding) else { return nil }
            key = inner
        }
        guard let padded = SealingKey(key)?.open(value, context: context("value", id.bytes)) else {
            return nil
        }
        var unpacker = Unpacker(padded)
        return try? Secret(from: &unpacker)
    }

    /// The same item under another outermost key. Nil if `old` is not the one that it has.
    func rewrapped(id: RowID, from old: SealingKey, to new: SealingKey) throws(KeychainError) -> SealedItem? {
        let binding = context("item key", id.bytes, attributes.sha256)
        guard let inner = old.open(itemKey, context: binding) else { return nil }
        var moved = self
        moved.itemKey = try new.seal(inner, context: binding)
        return moved
    }

    func pack(into packer: inout Packer) { packer.put(attributes, itemKey, value) }

    init(from unpacker: inout Unpacker) throws(Malformed) {
        attributes = try unpacker.take()
        itemKey = try unpacker.take()
        value = try unpacker.take()
    }
}
