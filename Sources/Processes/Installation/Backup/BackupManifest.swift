import Keychain
import Support

/// Everything in a backup but the journal, which may be too large for memory and so follows as a stream.
package struct BackupManifest: Packable {
    /// The keychain's limit of 64 MiB, with room for the configuration's files.
    static let sizeLimit = 256 << 20

    package let created: Timestamp
    package let machine: String
    package let keychain: SealedCopy
    /// The CA certificates that callers trust, as PEM.
    let authorities: String
    let configuration: [UInt8]
    /// The files that the configuration names, by their paths beneath its folder.
    let files: [InnerPath: [UInt8]]
    /// The folders that it names. An empty one must exist too.
    let folders: [InnerPath]
    let journalKey: [UInt8]?
    package let hasJournal: Bool
    /// A phrase for each thing that another machine needs and that is not in the backup.
    package let omissions: [String]

    package func pack(into packer: inout Packer) {
        packer.put(created, machine, keychain, authorities, configuration, files, folders)
        packer.put(journalKey, hasJournal, omissions)
    }
}

extension BackupManifest {
    package init(from unpacker: inout Unpacker) throws(Malformed) {
        created = try unpacker.take()
        machine = try unpacker.take()
        keychain = try unpacker.take()
        authorities = try unpacker.take()
        configuration = try unpacker.take()
        files = try unpacker.take()
        folders = try unpacker.take()
        journalKey = try unpacker.take()
        hasJournal = try unpacker.take()
        omissions = try unpacker.take()
    }
}
