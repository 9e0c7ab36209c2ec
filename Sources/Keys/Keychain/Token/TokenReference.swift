import CP11Kit
import PKI
import Support

/// What the keychain holds in place of a key that is in a token.
struct TokenReference: Sendable, Packable {
    let uri: String
    /// The identifier of a key that the keychain had the token make. Nil when the URI names the key.
    let keyID: [UInt8]?
    let pin: Secret
    /// False for a key that `lock` must make unusable, since a login that is kept holds the PIN. Not stored.
    var staysLoggedIn = true

    init(uri: String, keyID: [UInt8]?, pin: Secret) {
        self.uri = uri
        self.keyID = keyID
        self.pin = pin
    }

    /// The token is looked for each time, since it may have been put back in another slot.
    func withSession<Value: Sendable>(_ body: (TokenSession, TokenTemplate) throws(KeychainError) -> Value)
        throws(KeychainError) -> Value
    {
        let parsed = try TokenURI(uri)
        var name = parsed.keyTemplate
        name[CKA_ID] = keyID ?? name[CKA_ID]
        return try TokenSession.run(in: try parsed.slot(), pin: pin, stayingLoggedIn: staysLoggedIn) {
            session throws(KeychainError) in try body(session, name)
        }
    }

    func pack(into packer: inout Packer) { packer.put(uri, keyID, pin) }

    init(from unpacker: inout Unpacker) throws(Malformed) {
        self.init(uri: try unpacker.take(), keyID: try unpacker.take(), pin: try unpacker.take())
    }
}

extension KeyMaterial {
    /// Has the token make a key, under `label` unless the URI gives another.
    package init(generating algorithm: KeyAlgorithm, inToken uri: String, pin: Secret, label: String)
        throws(KeychainError)
    {
        let reference = TokenReference(uri: uri, keyID: .random(count: 16), pin: pin)
        try self.init(generating: algorithm, as: reference, label: label)
    }

    init(generating algorithm: KeyAlgorithm, as reference: TokenReference, label: String)
        throws(KeychainError)
    {
        let key = try reference.withSession { session, name throws(KeychainError) in
            var name = name
            name[CKA_LABEL] = name[CKA_LABEL] ?? Array(label.utf8)
            return try session.generate(algorithm, named: name, for: CKA_SIGN)
        }
        self.init(value: reference.packed, publicKey: key, isInToken: true)
    }

    /// Refers to a private key that is in the token already, and finds its chain among `certificates`.
    package static func existing(inToken uri: String, pin: Secret, among certificates: [Certificate])
        throws(KeychainError) -> (key: KeyMaterial, chain: [Certificate])
    {
        let reference = TokenReference(uri: uri, keyID: nil, pin: pin)
        let candidates = certificates.compactMap(\.publicKey).distinct
        let stated = try reference.publicObject()
        var key = candidates.first { $0 == stated }
        if key == nil { key = try reference.key(provenAmong: candidates) }
        guard let key, let chain = Certificate.chain(for: key, among: certificates) else {
            throw KeychainError(
                .parameter, "the token's key belongs to none of the certificates",
                hint: "check the URI's object= and id=")
        }
        return (KeyMaterial(value: reference.packed, publicKey: key, isInToken: true), chain)
    }
}

extension TokenReference {
    /// Nil if the token holds only the private half, as many cards do.
    fileprivate func publicObject() throws(KeychainError) -> PublicKey? {
        try withSession { session, name throws(KeychainError) -> PublicKey? in
            var name = name
            name[CKA_ID] = try session.attribute(CKA_ID, of: try session.require(CKO_PRIVATE_KEY, name))
            if name[CKA_ID]?.isEmpty == false { name[CKA_LABEL] = nil }
            guard let object = try session.find(CKO_PUBLIC_KEY, name) else { return nil }
            return try session.publicKey(in: object)
        }
    }

    /// The public key that verifies a trial signature by the token. A trial as a key of another type just fails.
    fileprivate func key(provenAmong candidates: [PublicKey]) throws(KeychainError) -> PublicKey? {
        let message = Array("pingate key check ".utf8) + [UInt8].random(count: 32)
        for candidate in candidates {
            let signer = try TokenSigner(self, publicKey: candidate)
            guard let signature = try? signer.sign(message, using: candidate.usualScheme) else { continue }
            if candidate.verifies(signature, of: message) { return candidate }
        }
        return nil
    }
}
