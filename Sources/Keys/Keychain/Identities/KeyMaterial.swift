import PKI
import Support

/// A private key on its way into the keychain, with how it is to be kept.
package struct KeyMaterial: Sendable, Packable {
    /// PKCS#8, or the reference to a key in a token.
    let value: Secret
    let publicKey: [UInt8]
    let isInToken: Bool
    /// Nil keeps the protection of the identity being replaced, if there is one.
    package var protection: Protection?
    /// Nil keeps the access group of the identity being replaced, if there is one.
    package var group: String?
    package var isExportable = false

    package init(_ key: PrivateKey) throws(KeychainError) {
        self.init(value: try key.pkcs8(), publicKey: key.publicKey, isInToken: false)
    }

    init(value: Secret, publicKey: PublicKey, isInToken: Bool) {
        self.value = value
        self.publicKey = publicKey.der
        self.isInToken = isInToken
    }

    /// Whether this is a key and no more. A reference to a token would have the agent load the driver that it
    /// names, and the options decide who may use the key.
    package var isPlainKey: Bool { !isInToken && protection == nil && group == nil && !isExportable }

    func item(
        _ itemClass: ItemClass, _ fields: [Field: String], replacing old: Attributes?, for access: Access
    )
        -> Item
    {
        var attributes = Attributes(itemClass, fields)
        attributes.group = group ?? old?.group ?? access.defaultGroup
        attributes.protection = protection ?? old?.protection ?? .afterFirstUnlock
        attributes.isExportable = isExportable && !isInToken
        attributes.publicKey = publicKey
        attributes.isInToken = isInToken
        return Item(attributes, value: value)
    }

    package func pack(into packer: inout Packer) {
        packer.put(value, publicKey, isInToken, protection, group, isExportable)
    }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        value = try unpacker.take()
        publicKey = try unpacker.take()
        isInToken = try unpacker.take()
        protection = try unpacker.take()
        group = try unpacker.take()
        isExportable = try unpacker.take()
    }
}
