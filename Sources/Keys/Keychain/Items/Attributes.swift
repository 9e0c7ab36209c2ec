import PKI
import Support

/// Everything about an item but its value.
package struct Attributes: Sendable, Equatable, Packable {
    package static let defaultGroup = "default"

    package var itemClass: ItemClass
    package var fields: [Field: String]
    package var group = defaultGroup
    package var protection = Protection.afterFirstUnlock
    package var presence: Presence?
    /// When false, exports leave the item out, and a private key cannot be read at all.
    package var isExportable = true
    /// Whether the value only refers to a key in a PKCS#11 token.
    package var isInToken = false
    /// A private key's SubjectPublicKeyInfo.
    package var publicKey: [UInt8]?
    /// An identity's certificates in DER, its own first.
    package var chain: [[UInt8]] = []
    package var created = Timestamp.now
    package var modified = Timestamp.now

    package init(_ itemClass: ItemClass, _ fields: [Field: String]) {
        self.itemClass = itemClass
        self.fields = fields
    }

    /// What people call the item.
    package var name: String {
        switch itemClass {
        case .genericPassword: "\(fields[.service] ?? "")/\(fields[.account] ?? "")"
        case .internetPassword: "\(fields[.server] ?? "")/\(fields[.account] ?? "")"
        case .certificate, .key, .identity, .authority: fields[.label] ?? ""
        }
    }

    /// Whether the attributes come from the value, so that neither can change without the other.
    package var isDerived: Bool { publicKey != nil || itemClass == .certificate }

    /// What no two items share. It leaves out an identity's group, since rules name an identity without one.
    var primaryKey: [String] {
        [itemClass.rawValue, itemClass.isSigner ? "" : group] + itemClass.primaryKey.map { fields[$0] ?? "" }
    }

    func validate() throws(KeychainError) {
        if let stray = fields.keys.sorted().first(where: { !itemClass.fields.contains($0) }) {
            throw KeychainError(
                .noSuchAttribute, "a \(itemClass) item has no attribute \(stray.rawValue)",
                hint: "it has: \(itemClass.fields.map(\.rawValue).joined(separator: ", "))")
        }
        let texts = [group] + fields.values
        let chainSize = chain.reduce(publicKey?.count ?? 0) { $0 + $1.count }
        guard texts.allSatisfy({ $0.utf8.count <= 1024 }), chainSize <= 64 << 10 else {
            throw KeychainError(
                .dataTooLarge, "an attribute is limited to 1,024 bytes, and a chain to 64 KiB")
        }
        guard !group.isEmpty, group != Access.gatewayGroup else {
            throw KeychainError(
                .parameter, "no item can be in the group \(group.quoted)", hint: "name another")
        }
        guard presence == nil || !itemClass.isSigner else {
            throw KeychainError(
                .parameter, "an identity cannot ask for presence, as the gateway uses it unattended")
        }
    }

    package func pack(into packer: inout Packer) {
        packer.put(itemClass, fields, group, protection, presence, isExportable, isInToken)
        packer.put(publicKey, chain, created, modified)
    }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        itemClass = try unpacker.take()
        fields = try unpacker.take()
        group = try unpacker.take()
        protection = try unpacker.take()
        presence = try unpacker.take()
        isExportable = try unpacker.take()
        isInToken = try unpacker.take()
        publicKey = try unpacker.take()
        chain = try unpacker.take()
        created = try unpacker.take()
        modified = try unpacker.take()
    }
}
