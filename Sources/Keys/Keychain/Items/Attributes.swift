import PKI
import Support

package enum ItemClass: String, CaseIterable, Sendable, Packable, JSONString {
    case genericPassword = "generic-password"
    case internetPassword = "internet-password"
    case certificate
    case key
    case identity
    /// The gateway's own CA.
    case authority

    package var description: String { rawValue }

    /// The fields that tell two items of this class apart. Identities go by the name that rules use.
    package var primaryKey: [Field] {
        switch self {
        case .genericPassword: [.service, .account]
        case .internetPassword:
            [.server, .account, .securityDomain, .scheme, .authenticationType, .port, .path]
        case .certificate: [.certificateType, .issuer, .serialNumber]
        case .key: [.keyClass, .keyType, .applicationLabel, .applicationTag, .keySize, .effectiveKeySize]
        case .identity, .authority: [.label, .stage]
        }
    }

    package var fields: [Field] { primaryKey + [.label, .comment].filter { !primaryKey.contains($0) } }

    /// Whether the gateway signs with it.
    package var isSigner: Bool { self == .identity || self == .authority }
}

package enum Field: String, CaseIterable, Comparable, Sendable, Packable {
    case service, account, server, port, path, issuer, label, comment, stage
    case scheme = "protocol"
    case securityDomain = "security_domain"
    case authenticationType = "authentication_type"
    case certificateType = "certificate_type"
    case serialNumber = "serial_number"
    case keyClass = "key_class"
    case keyType = "key_type"
    case applicationLabel = "application_label"
    case applicationTag = "application_tag"
    case keySize = "key_size"
    case effectiveKeySize = "effective_key_size"

    package static func < (left: Self, right: Self) -> Bool { left.rawValue < right.rawValue }
}

/// When an item can be read. Each class has its own key.
package enum Protection: String, CaseIterable, Comparable, Sendable, Packable, JSONString {
    case afterFirstUnlock = "after-first-unlock"
    case afterFirstUnlockThisDeviceOnly = "after-first-unlock-this-device-only"
    case whenUnlocked = "when-unlocked"
    case whenUnlockedThisDeviceOnly = "when-unlocked-this-device-only"
    case whenPasscodeSet = "when-passcode-set-this-device-only"

    package var description: String { rawValue }
    package var isThisDeviceOnly: Bool { self != .afterFirstUnlock && self != .whenUnlocked }
    package var survivesLock: Bool { self == .afterFirstUnlock || self == .afterFirstUnlockThisDeviceOnly }

    package static func < (left: Self, right: Self) -> Bool { left.rawValue < right.rawValue }
}

/// Everything about an item but its value.
package struct Attributes: Sendable, Equatable, Packable {
    package static let defaultGroup = "default"

    package var itemClass: ItemClass
    package var fields: [Field: String]
    package var group = defaultGroup
    package var protection = Protection.afterFirstUnlock
    package var presence: Presence?
    /// If not, exports leave the item out, and a private key cannot be read at all.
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

    /// Rules name an identity without a group, so its name is unique across groups.
    var primaryKey: [String] {
        [itemClass.rawValue, itemClass.isSigner ? "" : group] + itemClass.primaryKey.map { fields[$0] ?? "" }
    }

    func validate() throws(KeychainError) {
        if let stray = fields.keys.sorted().first(where: { !itemClass.fields.contains($0) }) {
            throw KeychainError(
                .noSuchAttribute, "a \(itemClass) item has no attribute \(stray.rawValue)",
                hint: "it has: \(itemClass.fields.map(\.rawValue).joined(separator: ", "))")
        }
        guard ([group] + fields.values).allSatisfy({ $0.utf8.count <= 1024 }),
            chain.reduce(publicKey?.count ?? 0, { $0 + $1.count }) <= 64 << 10
        else {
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
        (itemClass, fields, group) = (try unpacker.take(), try unpacker.take(), try unpacker.take())
        (protection, presence) = (try unpacker.take(), try unpacker.take())
        (isExportable, isInToken) = (try unpacker.take(), try unpacker.take())
        (publicKey, chain) = (try unpacker.take(), try unpacker.take())
        (created, modified) = (try unpacker.take(), try unpacker.take())
    }
}

package struct Item: Sendable, Packable {
    package static let valueLimit = 1 << 20
    package static let tooLarge = KeychainError(
        .dataTooLarge, "a value is limited to 1 MiB", hint: "`pingate keychain seal` takes a file of any size"
    )

    package var attributes: Attributes
    package var value: Secret

    package init(_ attributes: Attributes, value: Secret) {
        self.attributes = attributes
        self.value = value
    }

    package func pack(into packer: inout Packer) { packer.put(attributes, value) }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        self.init(try unpacker.take(), value: try unpacker.take())
    }
}
