import PKI
import Support

extension Attributes {
    package var stage: Stage? { fields[.stage].flatMap(Stage.init) }
    package var certificates: [Certificate] { chain.compactMap(Certificate.init) }

    func validateSigner() throws(KeychainError) {
        guard !name.isEmpty, name == name.printable.trimmed else {
            throw KeychainError(.parameter, "\(name.quoted) cannot name an identity", hint: "use plain text")
        }
        let parsed = certificates
        let awaitsCertificate = stage == .pending && chain.isEmpty
        guard let key = publicKey.flatMap(PublicKey.init(der:)), parsed.count == chain.count,
            parsed.first?.publicKey == key || awaitsCertificate
        else { throw KeychainError(.parameter, "the certificate is not for this private key") }
    }
}

extension Keychain {
    /// Adds or replaces, in one step. Only a pending identity may lack certificates. An identity that is
    /// stored as current waits instead if it is not valid now and the one in use is.
    package func store(
        _ key: KeyMaterial, chain: [[UInt8]], as name: SignerName, _ stage: Stage = .current,
        for access: Access, by author: Author = .thisProcess
    ) throws(KeychainError) {
        try write(for: access) { try $0.store(key, chain: chain, as: name, stage, by: author) }
    }

    /// Joins an issued certificate to the key that the keychain holds for it, and stores the two as `store`
    /// would. `certificates` come in any order.
    package func attach(
        _ certificates: [[UInt8]], to name: String, staging: Bool = false, for access: Access,
        by author: Author = .thisProcess
    ) throws(KeychainError) {
        let pool = certificates.compactMap(Certificate.init)
        try write(for: access) { transaction in
            let stages: [Stage] = [.pending, .current, .next, .staged, .renewing]
            for entry in stages.compactMap({ transaction.version($0, of: name) }) {
                guard let key = entry.attributes.publicKey.flatMap(PublicKey.init(der:)),
                    let chain = Certificate.chain(
                        for: key, among: pool + entry.attributes.certificates.dropFirst())
                else { continue }
                var item = try transaction.item(in: entry).moved(to: staging ? .staged : .current, at: .now)
                item.attributes.chain = chain.map(\.der)
                if entry.attributes.stage != .current { try transaction.remove(entry) }
                return try transaction.install(item, by: author)
            }
            if let obstacle = pool.lazy.compactMap(\.keyObstacle).first {
                throw KeychainError(.notAvailable, obstacle.message, hint: obstacle.hint)
            }
            throw KeychainError(
                .parameter,
                "there is no private key: not in what was given, nor in the keychain under \(name.quoted)",
                hint: "name the key's file too, or give the certificate issued for `pingate identity csr`")
        }
    }

    /// Removes every version of an identity. Its trail stays.
    package func removeIdentity(named name: String, for access: Access, by author: Author = .thisProcess)
        throws(KeychainError)
    {
        try write(for: access) { transaction in
            let query = Query(.identity, [.label: name])
            let found = transaction.entries(matching: query)
            // With nothing found, `entry(matching:)` throws the error that says why.
            if found.isEmpty, transaction.version(.renewing, of: name) == nil {
                _ = try transaction.entry(matching: query)
            }
            for entry in found { try transaction.removeVersion(entry, by: author) }
            transaction.discardVersion(.renewing, of: name)
            try transaction.changeHistory(of: name) { $0.renewal = RenewalState() }
        }
    }
}

extension Transaction {
    mutating func store(
        _ key: KeyMaterial, chain: [[UInt8]], as name: SignerName, _ stage: Stage, by author: Author
    ) throws(KeychainError) {
        let old = entries(matching: name.query()).first?.attributes
        var item = key.item(name.itemClass, name.fields(stage), replacing: old, for: access)
        item.attributes.chain = chain
        try item.attributes.validateSigner()
        if name == .authority, stage == .pending, authority(.pending) != nil || authority(.previous) != nil {
            throw KeychainError(
                .duplicateItem, "a rotation of the CA is under way",
                hint: "`pingate ca activate` goes on with it; `pingate ca retire` ends it")
        }
        if name == .authority { try put(item) } else { try install(item, by: author) }
    }
}
