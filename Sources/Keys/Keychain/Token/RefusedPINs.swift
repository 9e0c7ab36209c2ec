import Support

/// The PINs that tokens have refused. None is offered again, since a few wrong tries lock a token for good.
///
/// A refusal leaves an empty file in the keychain's folder, so that the next process knows too, whoever starts it.
/// The file's name is a hash of the token and the PIN, keyed by the device secret.
package enum RefusedPINs {
    private struct Record {
        var folder: FilePath?
        var key = Secret([])
        /// The names of the files that could not be made, which only this process remembers.
        var unsaved: Set<String> = []
    }

    private static let prefix = "refused-pin."
    /// The most refusals that are remembered. A token that counts wrong tries locks long before this.
    private static let limit = 256
    private static let record = Guarded(Record())

    /// Until this is called, a refusal is remembered only by this process.
    package static func keep(in folder: FilePath, deviceSecret: Secret?) {
        record.withLock { record in
            record.folder = folder
            record.key = deviceSecret ?? Secret([])
        }
    }

    /// Throws if the token has refused this PIN before.
    static func check(_ pin: Secret, for slot: TokenSlot) throws(KeychainError) {
        let record = record.withLock { $0 }
        let name = name(of: pin, for: slot, key: record.key)
        let remedy: String
        if let file = record.folder?.resolving(name), file.exists {
            remedy = "delete \(file)"
        } else if record.unsaved.contains(name) {
            remedy = "restart the key agent"
        } else {
            return
        }
        throw KeychainError(
            .authenticationFailed, "the token has refused this PIN before, so it is not offered again",
            hint: "give the right PIN; if the token now has this one, \(remedy)")
    }

    static func add(_ pin: Secret, for slot: TokenSlot) {
        let current = record.withLock { $0 }
        let name = name(of: pin, for: slot, key: current.key)
        if let folder = current.folder, save(name, in: folder) { return }
        record.withLock { if $0.unsaved.count < limit { $0.unsaved.insert(name) } }
    }

    private static func save(_ name: String, in folder: FilePath) -> Bool {
        let file = folder.resolving(name)
        guard let saved = try? folder.children().count(where: { $0.name.hasPrefix(prefix) }), saved < limit,
            (try? file.create([], permissions: 0o600)) != nil
        else { return false }
        file.giveToOwnerOfFolder()
        return true
    }

    private static func name(of pin: Secret, for slot: TokenSlot, key: Secret) -> String {
        prefix + SealingKey(hashing: pin, keyedBy: key).tag(for: slot.token).prefix(16).hex
    }
}
