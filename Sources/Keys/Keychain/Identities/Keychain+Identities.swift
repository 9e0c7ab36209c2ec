import PKI
import Support

/// Where an identity or the CA stands in a renewal.
package enum Stage: String, Sendable, Packable, JSONString {
    case current
    /// A key that awaits its certificate, or a CA that callers are still learning to trust.
    case pending
    /// A CA that signs no more, but that callers still trust.
    case previous

    package var description: String { rawValue }
}

/// Names a key that the gateway signs with.
package enum SignerName: Hashable, Sendable, Packable, JSONString {
    case identity(String)
    case authority

    package var description: String {
        if case .identity(let name) = self { "identity \(name)" } else { "the CA" }
    }

    var itemClass: ItemClass { self == .authority ? .authority : .identity }

    func fields(_ stage: Stage) -> [Field: String] {
        guard case .identity(let name) = self else { return [.label: "ca", .stage: stage.rawValue] }
        return [.label: name, .stage: stage.rawValue]
    }

    package func query(_ stage: Stage = .current) -> Query { Query(itemClass, fields(stage)) }

    package func pack(into packer: inout Packer) {
        if case .identity(let name) = self { packer.put(true, name) } else { packer.put(false) }
    }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        self = try String?(from: &unpacker).map(Self.identity) ?? .authority
    }
}

extension Attributes {
    package var stage: Stage? { fields[.stage].flatMap(Stage.init) }
    package var certificates: [Certificate] { chain.compactMap(Certificate.init) }

    func validateSigner() throws(KeychainError) {
        guard !name.isEmpty, name == name.printable.trimmed else {
            throw KeychainError(.parameter, "\(name.quoted) cannot name an identity", hint: "use plain text")
        }
        let (key, certificates) = (publicKey.flatMap(PublicKey.init(der:)), certificates)
        guard let key, certificates.count == chain.count,
            certificates.first?.publicKey == key || (stage == .pending && chain.isEmpty)
        else { throw KeychainError(.parameter, "the certificate is not for this private key") }
    }
}

extension Keychain {
    /// Adds or replaces, in one step. Only a pending identity may lack certificates.
    package func store(
        _ key: KeyMaterial, chain: [[UInt8]], as name: SignerName, _ stage: Stage = .current,
        for access: Access
    ) throws(KeychainError) {
        try write(for: access) { try $0.store(key, chain: chain, as: name, stage) }
    }

    /// Joins an issued certificate to the key that the keychain holds for it, and puts the two in use.
    /// `certificates` come in any order.
    package func attach(_ certificates: [[UInt8]], to name: String, for access: Access) throws(KeychainError)
    {
        let (signer, pool) = (SignerName.identity(name), certificates.compactMap(Certificate.init))
        try write(for: access) { transaction in
            let held = [Stage.pending, .current].flatMap { transaction.entries(matching: signer.query($0)) }
            for entry in held {
                guard let key = entry.attributes.publicKey.flatMap(PublicKey.init(der:)),
                    let chain = Certificate.chain(
                        for: key, among: pool + entry.attributes.certificates.dropFirst())
                else { continue }
                var item = try transaction.item(in: entry)
                item.attributes.chain = chain.map(\.der)
                item.attributes.fields[.stage] = Stage.current.rawValue
                item.attributes.modified = .now
                try transaction.remove(entry)
                return try transaction.put(item)
            }
            throw KeychainError(
                .parameter,
                "there is no private key: not in what was given, nor in the keychain under \(name.quoted)",
                hint: "name the key's file too, or give the certificate issued for `pingate identity csr`")
        }
    }

    /// Removes an identity, and any key that was to succeed it.
    package func removeIdentity(named name: String, for access: Access) throws(KeychainError) {
        try write(for: access) { transaction in
            let query = Query(.identity, [.label: name])
            let found = transaction.entries(matching: query)
            if found.isEmpty { _ = try transaction.entry(matching: query) }
            for entry in found { try transaction.remove(entry) }
        }
    }
}

extension Transaction {
    mutating func store(_ key: KeyMaterial, chain: [[UInt8]], as name: SignerName, _ stage: Stage)
        throws(KeychainError)
    {
        let old = entries(matching: name.query()).first?.attributes
        var item = key.item(name.itemClass, name.fields(stage), replacing: old, for: access)
        item.attributes.chain = chain
        try item.attributes.validateSigner()
        if name == .authority, stage == .pending,
            [stage, .previous].contains(where: { authority($0) != nil })
        {
            throw KeychainError(
                .duplicateItem, "a rotation of the CA is under way",
                hint: "`pingate ca activate` goes on with it; `pingate ca retire` ends it")
        }
        try put(item)
    }
}
