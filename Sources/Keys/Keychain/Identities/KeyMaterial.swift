import COpenSSL
import PKI
import Support

/// A private key on its way into the keychain, with how it is to be kept.
package struct KeyMaterial: Sendable, Packable {
    /// PKCS#8, or the reference to a key in a token.
    let value: Secret
    let publicKey: [UInt8]
    let isInToken: Bool
    /// Nil keeps that of the identity being replaced, if there is one.
    package var protection: Protection?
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

    func item(
        _ itemClass: ItemClass, _ fields: [Field: String], replacing old: Attributes?, for access: Access
    )
        -> Item
    {
        var attributes = Attributes(itemClass, fields)
        attributes.group = group ?? old?.group ?? access.defaultGroup
        attributes.protection = protection ?? old?.protection ?? .afterFirstUnlock
        attributes.isExportable = isExportable && !isInToken
        (attributes.publicKey, attributes.isInToken) = (publicKey, isInToken)
        return Item(attributes, value: value)
    }

    package func pack(into packer: inout Packer) {
        packer.put(value, publicKey, isInToken, protection, group, isExportable)
    }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        (value, publicKey, isInToken) = (try unpacker.take(), try unpacker.take(), try unpacker.take())
        (protection, group, isExportable) = (try unpacker.take(), try unpacker.take(), try unpacker.take())
    }
}

extension Access {
    /// Where new items go unless a group is named.
    package var defaultGroup: String {
        guard case .groups(let groups) = self, !groups.contains(Attributes.defaultGroup) else {
            return Attributes.defaultGroup
        }
        return groups.first { $0 != Self.gatewayGroup } ?? Attributes.defaultGroup
    }
}

extension PrivateKey {
    /// From PKCS#8, or the older forms of RSA and EC keys.
    package static func decoding(_ der: Secret) -> PrivateKey? {
        defer { ERR_clear_error() }
        return der.withBytes { bytes in
            var cursor = bytes.baseAddress
            return d2i_AutoPrivateKey(nil, &cursor, bytes.count).flatMap { try? PrivateKey(adopting: $0) }
        }
    }

    package func pkcs8() throws(KeychainError) -> Secret {
        let info = EVP_PKEY2PKCS8(pointer)
        defer { PKCS8_PRIV_KEY_INFO_free(info) }
        let size = info == nil ? 0 : Int(i2d_PKCS8_PRIV_KEY_INFO(info, nil))
        guard size > 0 else {
            throw KeychainError(.parameter, "cannot encode the key: \(OpenSSLError.drainQueue())")
        }
        return Secret(capacity: size) { output in
            var cursor = output.baseAddress
            return max(0, Int(i2d_PKCS8_PRIV_KEY_INFO(info, &cursor)))
        }
    }
}
