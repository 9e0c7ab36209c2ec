import Keychain
import Support

/// The sealed stream of a backup: a version, the manifest's size, the manifest, and then the journal's bytes.
enum BackupFile {
    private static let version = 1
    /// Two packed integers.
    private static let prefixSize = 16

    static func seal(
        _ manifest: BackupManifest, journal: SealedFile.Reader,
        wrapping wrap: (Secret) throws -> WrappedFileKey, to write: SealedFile.Writer
    ) throws {
        let packed = manifest.packed.exposed
        guard packed.count <= BackupManifest.sizeLimit else { throw tooLarge }
        var unsent = (Packer(version, packed.count).joined.exposed + packed)[...]
        func read(_ count: Int) throws -> [UInt8] {
            let part = Array(unsent.prefix(count))
            unsent = unsent.dropFirst(count)
            return try part.count == count ? part : part + journal(count - part.count)
        }
        try SealedFile.seal(.backup, wrapping: wrap, from: read, to: write)
    }

    /// What `journal` was given is whole only if this returns.
    static func open(
        unwrapping unwrap: (WrappedFileKey) throws -> Secret, from read: SealedFile.Reader,
        journal: SealedFile.Writer
    ) throws -> BackupManifest {
        var packed: [UInt8] = []
        var size: Int?
        try SealedFile.open(.backup, unwrapping: unwrap, from: read) { chunk in
            // The first chunk is far longer than the prefix.
            let rest = chunk.dropFirst(size == nil ? prefixSize : 0)
            let wanted = try size ?? manifestSize(in: chunk)
            size = wanted
            let missing = wanted - packed.count
            packed += rest.prefix(missing)
            try journal(Array(rest.dropFirst(missing)))
        }
        guard let manifest = try? BackupManifest(unpacking: Secret(packed)) else { throw SealedFile.damaged }
        return manifest
    }

    private static func manifestSize(in firstChunk: [UInt8]) throws(KeychainError) -> Int {
        var prefix = Unpacker(Secret(Array(firstChunk.prefix(prefixSize))))
        guard let format = try? Int(from: &prefix), let size = try? Int(from: &prefix) else {
            throw SealedFile.damaged
        }
        guard format == version else {
            throw KeychainError(
                .unimplemented, "the backup is in format \(format), which this pingate does not know",
                hint: "upgrade pingate")
        }
        guard (0...BackupManifest.sizeLimit).contains(size) else { throw tooLarge }
        return size
    }

    private static let tooLarge = KeychainError(
        .dataTooLarge, "the keychain and the configuration's files are over 256 MiB together",
        hint: "move large files, such as revocation lists, out of the configuration's folder")
}
