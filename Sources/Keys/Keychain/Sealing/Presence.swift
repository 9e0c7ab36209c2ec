import Support

/// An item's demand for a second secret at each use.
package enum Presence: String, CaseIterable, Sendable, Packable, JSONString {
    /// The item outlives a change of that secret.
    case any
    /// The item is destroyed when another secret is enrolled.
    case current

    package var description: String { rawValue }
}

/// The keys that the second secret protects. They live only as long as one request.
struct PresenceKeys: Sendable, Packable {
    var any = SealingKey()
    var current = SealingKey()

    init() {}

    subscript(presence: Presence) -> SealingKey { presence == .any ? any : current }

    func pack(into packer: inout Packer) { packer.put(any, current) }

    init(from unpacker: inout Unpacker) throws(Malformed) {
        any = try unpacker.take()
        current = try unpacker.take()
    }
}

/// The presence keys as the catalog stores them: locked under the enrolled passphrase or token.
struct PresenceEnrolment: Sendable, Equatable, Packable {
    let lock: Lock
    let token: String?

    init(_ keys: PresenceKeys, under secret: UnlockSecret) throws(KeychainError) {
        lock = try Lock(keys.packed, under: secret, context: context("presence"))
        token = secret.token
    }

    /// `proof` is the passphrase or the PIN.
    func keys(for proof: Secret) throws(KeychainError) -> PresenceKeys {
        let secret = UnlockSecret(lock.kind, proof, token: token)
        let contents = try lock.open(with: secret, context: context("presence"))
        do { return try PresenceKeys(unpacking: contents) } catch { throw .damaged("the presence enrolment") }
    }

    func pack(into packer: inout Packer) { packer.put(lock, token) }

    init(from unpacker: inout Unpacker) throws(Malformed) {
        lock = try unpacker.take()
        token = try unpacker.take()
    }
}
