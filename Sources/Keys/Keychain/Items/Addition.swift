/// One of many things that are stored in a single commit.
package enum Addition: Sendable, Packable {
    /// An item that is there already gets the new value, and keeps its attributes.
    case item(Item)
    case identity(String, KeyMaterial, chain: [[UInt8]], Stage)

    package func pack(into packer: inout Packer) {
        switch self {
        case .item(let item): packer.put(1, item)
        case .identity(let name, let key, let chain, let stage): packer.put(2, name, key, chain, stage)
        }
    }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        switch try Int(from: &unpacker) {
        case 1: self = .item(try unpacker.take())
        case 2:
            self = try .identity(unpacker.take(), unpacker.take(), chain: unpacker.take(), unpacker.take())
        default: throw Malformed()
        }
    }
}

extension Keychain {
    /// Stores all of them or none. Each commit seals the whole catalog, so a commit for each
    /// addition would take quadratic time.
    package func add(_ additions: [Addition], for access: Access, by author: Author = .thisProcess)
        throws(KeychainError)
    {
        try write(for: access) { transaction in
            for addition in additions {
                switch addition {
                case .item(let item):
                    let newValue = Amendment(value: item.attributes.isDerived ? nil : item.value)
                    try transaction.add(item, otherwise: newValue)
                case .identity(let name, let key, let chain, let stage):
                    try transaction.store(key, chain: chain, as: .identity(name), stage, by: author)
                }
            }
        }
    }
}
