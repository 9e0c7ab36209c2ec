import FoundationEssentials
import Glibc
import PKI
import Support

/// Everything that loading a configuration read from the disk, and so all that is needed to load it again.
/// It holds no private key: where a file has one, its public half stands in for it.
package struct SourceSnapshot: Codable, Equatable, Sendable {
    static let usualFileSizeLimit = 64 << 20

    enum Item: Codable, Equatable, Sendable {
        case file(Data, heldPrivateKey: Bool)
        /// The names of the entries that could matter.
        case folder([String])
        case missing
        case unreadable(message: String, hint: String?)
    }

    var items: [String: Item] = [:]
    /// Where this machine keeps its root certificates, if they were needed and found.
    var systemRoots: String?
    var fileSizeLimit = usualFileSizeLimit

    /// Never less than the configuration itself was read with, before its `limits` were known.
    var readLimit: Int { max(fileSizeLimit, Self.usualFileSizeLimit) }

    /// Every file and folder that was read or looked for.
    package var paths: [FilePath] { items.keys.sorted().map { FilePath($0) } }

    /// The same paths as they are now. While that equals this snapshot, a reload would change nothing.
    package func reread() -> SourceSnapshot {
        var fresh = self
        for path in items.keys { fresh.items[path] = Item(reading: FilePath(path), limit: readLimit) }
        return fresh
    }
}

extension SourceSnapshot.Item {
    init(reading path: FilePath, limit: Int, mayBeStream: Bool = false) {
        do {
            if path.isFolder {
                self = .folder(try path.children().filter(Self.couldMatter).map(\.name))
            } else if !path.exists, errno == ENOENT || errno == ENOTDIR {
                self = .missing
            } else if !mayBeStream, path != "/dev/null", Self.isStream(path) {
                self = .unreadable(message: "\(path) is a pipe or a device", hint: "name an ordinary file")
            } else {
                let bytes = try path.read(limit: limit)
                let redacted = Self.withoutPrivateKeys(bytes, from: path)
                self = .file(Data(redacted ?? bytes), heldPrivateKey: redacted != nil)
            }
        } catch {
            self = .unreadable(message: error.description, hint: error.hint)
        }
    }

    private static let backupEndings = [
        "~", ".bak", ".orig", ".rej", ".swp", ".swo", ".tmp", ".dpkg-old", ".dpkg-new", ".dpkg-dist",
        ".rpmnew",
        ".rpmsave",
    ]

    /// Reading one could wait for ever.
    private static func isStream(_ path: FilePath) -> Bool {
        var status = stat()
        return stat(path.text, &status) == 0 && ![S_IFREG, S_IFDIR].contains(status.st_mode & S_IFMT)
    }

    /// Hidden entries include Kubernetes' `..data`.
    private static func couldMatter(_ entry: FilePath) -> Bool {
        if isStream(entry) { return false }
        let name = entry.name.lowercased()
        return !name.hasPrefix(".") && !name.hasPrefix("#") && !backupEndings.contains(where: name.hasSuffix)
    }

    /// Nil if the file holds no private key.
    private static func withoutPrivateKeys(_ bytes: [UInt8], from file: FilePath) -> [UInt8]? {
        if bytes.first == 0x30, let key = PublicKey.ofPrivateKey(bytes) { return key.der }
        guard bytes.count <= Certificate.fileSizeLimit else { return nil }
        let text = String(savedText: bytes)
        guard strstr(text, "PRIVATE KEY-----") != nil else { return nil }
        // Text that follows a key is kept, so that a file of another kind fails to parse as itself.
        let kept = text.split(separator: "-----BEGIN ", omittingEmptySubsequences: false).map(String.init)
        let parts = kept.dropFirst().map { part in
            let (block, ending) = ("-----BEGIN " + part, "PRIVATE KEY-----")
            guard part.prefix(64).contains(ending) else { return block }
            let key = try? PEMBlock.all(in: Array(block.utf8), from: file).first
            let standIn =
                key.flatMap { PublicKey.ofPrivateKey($0.der) }.map {
                    PEMBlock(label: "PUBLIC KEY", der: $0.der)
                }
                ?? PEMBlock(label: "ENCRYPTED PRIVATE KEY", der: [0])
            return standIn.text
                + (part.ranges(of: ending).dropFirst().first.map { part[$0.upperBound...] } ?? "")
        }
        return Array((kept.prefix(1) + parts).joined().utf8)
    }
}
