import Keychain

/// The answer to `certificates`.
struct SignerDescription: Packable {
    let chain: [[UInt8]]
    let publicKey: [UInt8]
    let canUsePSS: Bool

    init(_ opened: OpenSigner) {
        (chain, publicKey) = (opened.attributes.chain, opened.attributes.publicKey ?? [])
        canUsePSS = opened.canUsePSS
    }

    func pack(into packer: inout Packer) { packer.put(chain, publicKey, canUsePSS) }

    init(from unpacker: inout Unpacker) throws(Malformed) {
        (chain, publicKey, canUsePSS) = (try unpacker.take(), try unpacker.take(), try unpacker.take())
    }
}

/// The answer to `status`.
package struct KeychainStatus: Sendable, Packable {
    package let unlockKind: UnlockSecret.Kind
    package let presenceKind: UnlockSecret.Kind?
    package let isLocked: Bool
    /// What other gateways export to.
    package let publicKey: String
    /// Where the asker's new items go.
    package let defaultGroup: String

    init(of keychain: Keychain, for access: Access) throws(KeychainError) {
        (unlockKind, presenceKind) = try keychain.secretKinds()
        (isLocked, publicKey, defaultGroup) = (
            keychain.isLocked, keychain.recipient.description, access.defaultGroup
        )
    }

    package func pack(into packer: inout Packer) {
        packer.put(unlockKind, presenceKind, isLocked, publicKey, defaultGroup)
    }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        (unlockKind, presenceKind, isLocked) = (try unpacker.take(), try unpacker.take(), try unpacker.take())
        (publicKey, defaultGroup) = (try unpacker.take(), try unpacker.take())
    }
}
