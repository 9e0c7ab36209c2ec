import PKI
import Support

/// A key that has been opened for signing. Opening is slow, so it is kept until its item goes or is locked.
package struct OpenSigner: Sendable {
    /// Handshakes begun under a replaced certificate may still finish for this long.
    private static let grace = Duration.seconds(30)

    package let attributes: Attributes
    package let signer: any Signer
    package let canUsePSS: Bool
    /// When the key's item was replaced or removed. Nil while the key is in use.
    private var retired: ContinuousClock.Instant?

    init(_ item: Item) throws(KeychainError) {
        attributes = item.attributes
        if attributes.isInToken, var reference = try? TokenReference(unpacking: item.value),
            let publicKey = attributes.publicKey.flatMap(PublicKey.init(der:))
        {
            reference.staysLoggedIn = attributes.protection.survivesLock
            let token = try TokenSigner(reference, publicKey: publicKey)
            signer = token
            canUsePSS = token.canUsePSS
        } else if let key = PrivateKey.decoding(item.value), key.publicKey.der == attributes.publicKey {
            signer = key
            canUsePSS = true
        } else if let obstacle = attributes.algorithm?.obstacle {
            throw KeychainError(.notAvailable, obstacle.message, hint: obstacle.hint)
        } else {
            throw .damaged("the private key of \(attributes.name.quoted)")
        }
    }

    var hasLapsed: Bool { retired.map { $0 + Self.grace < .now } ?? false }

    /// Nil for a key that is in no token, or has been replaced.
    var tokenInUse: TokenSigner? { retired == nil ? signer as? TokenSigner : nil }

    mutating func retire() { retired = retired ?? .now }
}

extension Keychain {
    package func signer(_ name: SignerName, _ stage: Stage = .current, for access: Access)
        throws(KeychainError) -> OpenSigner
    {
        let view = try view(for: access)
        if stage == .current, view.entries(matching: name.query()).isEmpty,
            !view.entries(matching: name.query(.pending)).isEmpty
        {
            throw KeychainError(
                .itemNotFound, "\(name) has a key but no certificate yet",
                hint: "attach the issued certificate with `pingate identity import`")
        }
        var stage = stage
        // A version takes over on time even while the keychain cannot be written, as when a fleet's database is down.
        if stage == .current, case .identity(let label) = name, view.dueVersion(of: label, at: .now) != nil {
            stage = .next
        }
        let entry = try view.entry(matching: name.query(stage))
        noteUse(of: entry.attributes)
        if let known = state.withLock({ $0.signers[entry.digest] }) { return known }
        let opened = try OpenSigner(try view.item(in: entry))
        state.withLock { state in
            // If the keychain was locked while the key was being opened, the key must not be kept.
            if state.keys.classes[entry.attributes.protection] != nil { state.signers[entry.digest] = opened }
        }
        return opened
    }

    /// The version of an identity that waits to be put in use, so that it can be tried first.
    package func successor(ofIdentity name: String, for access: Access) throws(KeychainError) -> OpenSigner {
        let waiting = try view(for: access).requiredSuccessor(of: name)
        return try signer(.identity(name), waiting.attributes.stage ?? .staged, for: access)
    }

    /// The key that goes with a certificate handed out earlier, which may have been replaced just now.
    package func signer(
        _ name: SignerName, withPublicKey key: [UInt8], orSuccessor: Bool = false, for access: Access
    ) throws(KeychainError) -> OpenSigner {
        if orSuccessor, case .identity(let label) = name,
            try view(for: access).successor(of: label)?.attributes.publicKey == key
        {
            return try successor(ofIdentity: label, for: access)
        }
        let current = try signer(name, for: access)
        if current.attributes.publicKey == key { return current }
        let openSigners = state.withLock { Array($0.signers.values) }
        let replaced = openSigners.first {
            $0.attributes.publicKey == key && name.query().matches($0.attributes) && !$0.hasLapsed
                && access.covers($0.attributes)
        }
        guard let replaced else { throw KeychainError(.itemNotFound, "the key of \(name) has been replaced") }
        return replaced
    }

    /// Wipes the keys of identities that were replaced or removed a while ago.
    package func dropLapsedSigners() {
        // Reading the store retires the signers whose rows have changed.
        _ = try? view(for: .owner)
        state.withLock { state in state.signers = state.signers.filter { !$0.value.hasLapsed } }
    }
}
