import Keychain
import PKI

/// Everything that can be asked of a keychain, directly or through the agent. Each `proof` is the
/// presence passphrase or PIN.
package enum Request: Sendable {
    // All that the proxy may ask.
    case revision
    case certificates(SignerName)
    /// The top of each CA's chain.
    case authorityRoots
    case sign(SignerName, publicKey: [UInt8], SignatureScheme, message: [UInt8])
    /// A generic password, by SERVICE/ACCOUNT.
    case secret(String)
    /// The tokens of a login, by the credential's name.
    case login(String)
    /// Stores `new` only if `old` is the login that is stored. The proxy may neither make nor delete one.
    case replaceLogin(String, old: Secret?, new: Secret?)
    /// Gives up, for the rest of the connection, all but the proxy's rights.
    case becomeProxy

    // The keychain as a whole.
    case status
    case lock
    case unlock(UnlockSecret)
    case enroll(UnlockSecret, proof: Secret?, destroying: Bool)
    case verify(discardingDamaged: Bool)
    case rekey(from: UnlockSecret, to: UnlockSecret, destroying: Bool)
    case reconfigure(AgentRules)
    case pendingRekey
    case followRekey(UnlockSecret)

    // Items.
    case list(Query)
    case read(Query, proof: Secret?)
    case add(Item, otherwise: Amendment?, proof: Secret?)
    case update(Query, Amendment, proof: Secret?)
    case delete(Query, proof: Secret?)
    case addAll([Addition])

    // Identities and the CA.
    case store(KeyMaterial, chain: [[UInt8]], SignerName, Stage)
    case attach([[UInt8]], toIdentity: String)
    case removeIdentity(String)
    case requestCertificate(identity: String, CertificateRequest)
    case activateAuthority
    case retireAuthority
    case upkeep(UpkeepRequest)
    case allowUpkeep(UpkeepRules)

    // Exports and sealed files.
    case exportItems
    case importItems([Item], replacing: Bool)
    case wrapFileKey(Secret)
    case unwrapFileKey(WrappedFileKey)
    case sealedCopy
}

/// The numbers are the wire format: a number never changes, and is never given to another request.
extension Request: Packable {
    package func pack(into packer: inout Packer) {
        switch self {
        case .revision: packer.put(1)
        case .certificates(let name): packer.put(2, name)
        case .sign(let name, let key, let scheme, let message): packer.put(3, name, key, scheme, message)
        case .becomeProxy: packer.put(4)
        case .secret(let name): packer.put(5, name)
        case .login(let name): packer.put(6, name)
        case .replaceLogin(let name, let old, let new): packer.put(7, name, old, new)
        case .authorityRoots: packer.put(8)
        case .status: packer.put(10)
        case .lock: packer.put(11)
        case .unlock(let secret): packer.put(12, secret)
        case .enroll(let secret, let proof, let destroying): packer.put(13, secret, proof, destroying)
        case .verify(let discarding): packer.put(14, discarding)
        case .rekey(let old, let new, let destroying): packer.put(15, old, new, destroying)
        case .reconfigure(let rules): packer.put(16, rules)
        case .pendingRekey: packer.put(17)
        case .followRekey(let secret): packer.put(18, secret)
        case .list(let query): packer.put(20, query)
        case .read(let query, let proof): packer.put(21, query, proof)
        case .add(let item, let amendment, let proof): packer.put(22, item, amendment, proof)
        case .update(let query, let amendment, let proof): packer.put(23, query, amendment, proof)
        case .delete(let query, let proof): packer.put(24, query, proof)
        case .addAll(let additions): packer.put(25, additions)
        case .store(let key, let chain, let name, let stage): packer.put(30, key, chain, name, stage)
        case .attach(let certificates, let name): packer.put(31, certificates, name)
        case .removeIdentity(let name): packer.put(32, name)
        case .requestCertificate(let name, let request): packer.put(33, name, request)
        case .activateAuthority: packer.put(34)
        case .retireAuthority: packer.put(35)
        case .upkeep(let request): packer.put(36, request)
        case .allowUpkeep(let rules): packer.put(37, rules)
        case .exportItems: packer.put(40)
        case .importItems(let items, let replacing): packer.put(41, items, replacing)
        case .wrapFileKey(let key): packer.put(42, key)
        case .unwrapFileKey(let wrapped): packer.put(43, wrapped)
        case .sealedCopy: packer.put(44)
        }
    }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        func next<Value: Packable>() throws(Malformed) -> Value { try unpacker.take() }
        switch try next() as Int {
        case 1: self = .revision
        case 2: self = .certificates(try next())
        case 3: self = try .sign(next(), publicKey: next(), next(), message: next())
        case 4: self = .becomeProxy
        case 5: self = .secret(try next())
        case 6: self = .login(try next())
        case 7: self = try .replaceLogin(next(), old: next(), new: next())
        case 8: self = .authorityRoots
        case 10: self = .status
        case 11: self = .lock
        case 12: self = .unlock(try next())
        case 13: self = try .enroll(next(), proof: next(), destroying: next())
        case 14: self = .verify(discardingDamaged: try next())
        case 15: self = try .rekey(from: next(), to: next(), destroying: next())
        case 16: self = .reconfigure(try next())
        case 17: self = .pendingRekey
        case 18: self = .followRekey(try next())
        case 20: self = .list(try next())
        case 21: self = try .read(next(), proof: next())
        case 22: self = try .add(next(), otherwise: next(), proof: next())
        case 23: self = try .update(next(), next(), proof: next())
        case 24: self = try .delete(next(), proof: next())
        case 25: self = .addAll(try next())
        case 30: self = try .store(next(), chain: next(), next(), next())
        case 31: self = try .attach(next(), toIdentity: next())
        case 32: self = .removeIdentity(try next())
        case 33: self = try .requestCertificate(identity: next(), next())
        case 34: self = .activateAuthority
        case 35: self = .retireAuthority
        case 36: self = .upkeep(try next())
        case 37: self = .allowUpkeep(try next())
        case 40: self = .exportItems
        case 41: self = try .importItems(next(), replacing: next())
        case 42: self = .wrapFileKey(try next())
        case 43: self = .unwrapFileKey(try next())
        case 44: self = .sealedCopy
        default: throw Malformed()
        }
    }
}

extension SignatureScheme: Packable {
    package func pack(into packer: inout Packer) { packer.put(digest?.rawValue, usesPSS) }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        let name: String? = try unpacker.take()
        self.init(digest: name.flatMap(Digest.init), usesPSS: try unpacker.take())
        guard digest?.rawValue == name else { throw Malformed() }
    }
}
