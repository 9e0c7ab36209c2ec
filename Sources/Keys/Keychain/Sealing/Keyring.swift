/// The keys that the unlock secret protects. No master key is kept in memory, so a key that `lock` has wiped
/// can be recovered only with that secret.
struct Keyring: Sendable, Packable {
    /// Turns an item's primary key into its row's identifier.
    var index = SealingKey()
    /// Seals attributes and the catalog.
    var metadata = SealingKey()
    /// The seed of the key pair to which other gateways export.
    var transfer = SealingKey()
    /// The key of each protection class. While the keychain is locked, the when-unlocked ones are absent.
    var classes: [Protection: SealingKey] = [:]

    init(for kind: UnlockSecret.Kind) { renewClassKeys(for: kind) }

    /// Under a key file there is no when-passcode-set class, since nobody has to know a passcode.
    mutating func renewClassKeys(for kind: UnlockSecret.Kind, keeping kept: [Protection] = []) {
        let old = classes.filter { kept.contains($0.key) }
        classes = [:]
        for protection in Protection.allCases where protection != .whenPasscodeSet || kind != .keyFile {
            classes[protection] = old[protection] ?? SealingKey()
        }
    }

    /// Lets a process that unlocked earlier notice that another has replaced the class keys since.
    var classChecks: [Protection: [UInt8]] { classes.mapValues { $0.tag(for: "class check") } }

    func locked(under secret: UnlockSecret) throws(KeychainError) -> [UInt8] {
        try Lock(packed, under: secret, context: context("keyring")).packed.exposed
    }

    init(opening stored: [UInt8], with secret: UnlockSecret) throws(KeychainError) {
        let contents = try Self.lock(in: stored).open(with: secret, context: context("keyring"))
        do { try self.init(unpacking: contents) } catch { throw .damaged("the keyring") }
    }

    static func lock(in stored: [UInt8]) throws(KeychainError) -> Lock {
        do { return try Lock(unpacking: Secret(stored)) } catch { throw .damaged("the keyring") }
    }

    func pack(into packer: inout Packer) { packer.put(index, metadata, transfer, classes) }

    init(from unpacker: inout Unpacker) throws(Malformed) {
        index = try unpacker.take()
        metadata = try unpacker.take()
        transfer = try unpacker.take()
        classes = try unpacker.take()
    }
}
