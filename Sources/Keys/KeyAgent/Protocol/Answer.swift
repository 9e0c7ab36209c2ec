import Keychain

/// What a request that has succeeded sends back. The wire carries only the value: the client knows its type
/// from the `Question` that it asked.
enum Answer {
    /// The request was carried out, and there is nothing to tell.
    case done
    case revision(Int)
    case certificates(SignerDescription)
    case authorityRoots([[UInt8]])
    case signature([UInt8])
    case secret(Secret)
    case login(Secret?)
    case loginReplaced(Bool)
    case status(KeychainStatus)
    case pendingRekey(PendingRekey?)
    case verification(Verification)
    case list([Attributes])
    case item(Item)
    case certificateRequest(der: [UInt8])
    case export(Archive)
    case sealedCopy(SealedCopy)
    case wrappedFileKey(WrappedFileKey)
    case fileKey(Secret)
    case upkeep(packed: Secret)

    var packed: Secret {
        switch self {
        case .done: Secret([])
        case .revision(let number): number.packed
        case .certificates(let signer): signer.packed
        case .authorityRoots(let roots): roots.packed
        case .signature(let bytes), .certificateRequest(let bytes): bytes.packed
        case .secret(let value), .fileKey(let value): value.packed
        case .login(let tokens): tokens.packed
        case .loginReplaced(let isReplaced): isReplaced.packed
        case .status(let status): status.packed
        case .pendingRekey(let rekey): rekey.packed
        case .verification(let report): report.packed
        case .list(let attributes): attributes.packed
        case .item(let item): item.packed
        case .export(let archive): archive.packed
        case .sealedCopy(let copy): copy.packed
        case .wrappedFileKey(let key): key.packed
        case .upkeep(let packed): packed
        }
    }
}

/// All that a client needs to present a key that stays in the keychain.
struct SignerDescription: Packable {
    let chain: [[UInt8]]
    let publicKey: [UInt8]
    let canUsePSS: Bool

    init(_ opened: OpenSigner) {
        chain = opened.attributes.chain
        publicKey = opened.attributes.publicKey ?? []
        canUsePSS = opened.canUsePSS
    }

    func pack(into packer: inout Packer) { packer.put(chain, publicKey, canUsePSS) }

    init(from unpacker: inout Unpacker) throws(Malformed) {
        chain = try unpacker.take()
        publicKey = try unpacker.take()
        canUsePSS = try unpacker.take()
    }
}

/// What `pingate keychain status` shows.
package struct KeychainStatus: Sendable, Packable {
    package let unlockKind: UnlockSecret.Kind
    package let presenceKind: UnlockSecret.Kind?
    package let isLocked: Bool
    /// The key that other gateways encrypt an export to.
    package let publicKey: String
    /// The access group of the caller's new items, unless the caller names another.
    package let defaultGroup: String

    init(of keychain: Keychain, for access: Access) throws(KeychainError) {
        let kinds = try keychain.secretKinds()
        unlockKind = kinds.unlock
        presenceKind = kinds.presence
        isLocked = keychain.isLocked
        publicKey = keychain.recipient.description
        defaultGroup = access.defaultGroup
    }

    package func pack(into packer: inout Packer) {
        packer.put(unlockKind, presenceKind, isLocked, publicKey, defaultGroup)
    }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        unlockKind = try unpacker.take()
        presenceKind = try unpacker.take()
        isLocked = try unpacker.take()
        publicKey = try unpacker.take()
        defaultGroup = try unpacker.take()
    }
}
