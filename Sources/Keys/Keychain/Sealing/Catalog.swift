/// The sealed list of what the store should hold. It reveals a row that is missing, added or out of date.
struct Catalog: Sendable, Packable {
    var rowDigests: [RowID: [UInt8]] = [:]
    /// A fingerprint of each class key that is in force. See `Keyring.classChecks`.
    var classChecks: [Protection: [UInt8]]
    var presence: PresenceEnrolment?

    init(classChecks: [Protection: [UInt8]]) { self.classChecks = classChecks }

    init(opening head: StoreHead, with keys: Keyring) throws(KeychainError) {
        guard
            let catalog = keys.metadata.open(
                head.catalog, context: Self.binding(head.revision, head.keyring), as: Self.self)
        else { throw .damaged("the keychain's catalog") }
        self = catalog
    }

    func head(revision: Int, keyring: [UInt8], keys: Keyring) throws(KeychainError) -> StoreHead {
        let sealed = try keys.metadata.seal(packed, context: Self.binding(revision, keyring))
        return StoreHead(revision: revision, keyring: keyring, catalog: sealed)
    }

    /// Ties the catalog to its revision and its keyring, so that neither can be swapped for an older one.
    private static func binding(_ revision: Int, _ keyring: [UInt8]) -> [UInt8] {
        context("catalog", revision.packed.exposed, keyring)
    }

    func pack(into packer: inout Packer) { packer.put(rowDigests, classChecks, presence) }

    init(from unpacker: inout Unpacker) throws(Malformed) {
        rowDigests = try unpacker.take()
        classChecks = try unpacker.take()
        presence = try unpacker.take()
    }
}
