import PKI
import Support

/// The keychain's part in a renewal. The version in use is untouched until the one commit of `finishRenewal`,
/// so a renewal may be cut short at any point. Its key is kept, and the next attempt asks again with that.
extension Keychain {
    package func renewalStanding(of name: String, for access: Access) throws(KeychainError) -> RenewalStanding
    {
        try view(for: access).renewalStanding(of: name)
    }

    /// Takes the lease, makes the key, and returns the signed request in DER. Nil if the plan is out of date,
    /// as when another replica has begun first.
    package func beginRenewal(of name: String, _ plan: RenewalPlan, for access: Access) throws(KeychainError)
        -> [UInt8]?
    {
        let hasLease = try write(for: access) { transaction in
            guard try transaction.renewalStanding(of: name) == plan.basis else { return false }
            try transaction.changeHistory(of: name) { $0.renewal.lease = plan.lease }
            return true
        }
        guard hasLease else { return nil }
        try prepareKey(for: name, algorithm: plan.algorithm, access: access)
        let opened = try signer(.identity(name), .renewing, for: access)
        let current = try view(for: access).version(.current, of: name)?.attributes.leaf
        return try failing(as: .parameter) {
            try plan.request.signed(by: opened.signer, name: name, renewing: current)
        }
    }

    /// Checks the answer and stores it. Returns the trail's new line.
    package func finishRenewal(
        of name: String, with answer: RenewalAnswer, for access: Access, by author: Author
    )
        throws(KeychainError) -> IdentityEvent?
    {
        try write(for: access) { transaction in
            let now = Timestamp.now
            let current = transaction.version(.current, of: name)?.attributes.certificates ?? []
            let check = try AnswerCheck(answer, replacing: current, at: now)
            guard let entry = transaction.version(.renewing, of: name),
                entry.attributes.publicKey.flatMap(PublicKey.init(der:)) == check.requestedKey
            else {
                throw KeychainError(
                    .duplicateItem, "\(name.quoted) was changed while its renewal was under way",
                    hint: "`pingate identity show \(name)` says by whom")
            }
            let chain = try check.acceptedChain()
            var item = try transaction.item(in: entry)
            item.attributes.chain = chain.map(\.der)
            try transaction.remove(entry)
            try transaction.install(item, as: .renewed, by: author, at: now)
            try transaction.changeHistory(of: name) {
                $0.renewal.noteSuccess(certificateEnds: item.attributes.life?.end ?? now, at: now)
            }
            return try transaction.history(of: name).events.last
        }
    }

    /// Gives the lease back, if it is still held. The failure counts only if the identity is due, since the
    /// gateway would not try again, and so clear it, until then.
    package func abandonRenewal(
        of name: String, _ lease: RenewalLease, after problem: Problem, for access: Access
    )
        throws(KeychainError)
    {
        try write(for: access) { transaction in
            let now = Timestamp.now
            let standing = try transaction.renewalStanding(of: name)
            guard standing.state.lease == lease else { return }
            try transaction.changeHistory(of: name) { history in
                history.renewal.lease = nil
                guard standing.due <= now else { return }
                history.renewal.noteFailure(problem, certificateEnds: standing.life?.upperBound, at: now)
            }
        }
    }

    /// Sees that there is a `renewing` key. It is made like the key in use, and in the same token. A first
    /// certificate is asked for with the key of `identity generate`, if there is one.
    private func prepareKey(for name: String, algorithm wanted: KeyAlgorithm?, access: Access)
        throws(KeychainError)
    {
        let view = try view(for: access)
        let earlier = view.version(.renewing, of: name)
        if let earlier, wanted == nil || earlier.attributes.algorithm == wanted { return }
        let current = view.version(.current, of: name)
        if current == nil, view.version(.pending, of: name) != nil {
            return try write(for: access) { transaction in
                let pending = try transaction.entry(matching: SignerName.identity(name).query(.pending))
                let item = try transaction.item(in: pending)
                try transaction.remove(pending)
                try transaction.put(item.moved(to: .renewing, at: .now))
            }
        }
        // Opening the model first also fails early if it is locked, before a token has made a key in vain.
        let model = try (current ?? earlier).map(view.item)
        // Vault's roles take only RSA unless they are told otherwise.
        let algorithm = wanted ?? model?.attributes.algorithm?.renewable ?? .rsa(bits: 2048)
        if let obstacle = algorithm.obstacle {
            throw KeychainError(.notAvailable, obstacle.message, hint: obstacle.hint)
        }
        let key = try Self.makeKey(algorithm, like: model, for: access)
        let fields = SignerName.identity(name).fields(.renewing)
        let item = key.item(.identity, fields, replacing: model?.attributes, for: access)
        try write(for: access) { try $0.put(item) }
    }

    private static func makeKey(_ algorithm: KeyAlgorithm, like model: Item?, for access: Access)
        throws(KeychainError) -> KeyMaterial
    {
        guard let model, model.attributes.isInToken else {
            return try KeyMaterial(try failing(as: .notAvailable) { try PrivateKey(generating: algorithm) })
        }
        try access.requireOwner(to: "use a token")
        return try KeyMaterial(generating: algorithm, inTokenOf: model)
    }
}

extension Transaction {
    fileprivate func renewalStanding(of name: String) throws(KeychainError) -> RenewalStanding {
        try requireAccess(toIdentity: name)
        return RenewalStanding(
            current: version(.current, of: name)?.attributes,
            next: version(.next, of: name)?.attributes, state: try history(of: name).renewal)
    }
}

extension Attributes {
    /// Nil for an item that is not a private key.
    package var algorithm: KeyAlgorithm? { publicKey.flatMap(KeyAlgorithm.init(ofPublicKey:)) }
}

extension KeyAlgorithm {
    /// The nearest kind of key that can be made, and is strong enough.
    fileprivate var renewable: KeyAlgorithm? {
        switch self {
        case .rsa(let bits), .rsaPSS(let bits): .rsa(bits: max(bits, 2048))
        case .ec(let bits): .ec(bits: [256, 384].first { bits <= $0 } ?? 521)
        case .ed25519, .mlDSA: self
        case .other: nil
        }
    }
}
