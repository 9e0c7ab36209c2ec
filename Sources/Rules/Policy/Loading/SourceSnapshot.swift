import FoundationEssentials
import Glibc
import Support

/// Everything that loading a configuration read from the disk, and so all that is needed to load it again.
/// It holds no private key: a key in a file is replaced by its public half.
package struct SourceSnapshot: Codable, Equatable, Sendable {
    static let usualFileSizeLimit = 64 << 20

    enum Item: Codable, Equatable, Sendable {
        case file(Data, heldPrivateKey: Bool)
        /// The names of a folder's entries, without hidden files, backups, pipes and devices.
        case folder([String])
        case missing
        case unreadable(message: String, hint: String?)
    }

    var items: [String: Item] = [:]
    /// Where this machine keeps its root certificates, if they were needed and found.
    var systemRoots: String?
    var fileSizeLimit = usualFileSizeLimit

    /// pingate.yaml is read under the usual limit before its own is known, so a reread must allow as much.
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
                let redacted = try PrivateKeyRedaction.apply(to: bytes, from: path)
                self = .file(Data(redacted.bytes), heldPrivateKey: redacted.heldPrivateKey)
            }
        } catch {
            self = .unreadable(message: error.description, hint: error.hint)
        }
    }

    private static let backupEndings = [
        "~", ".bak", ".orig", ".rej", ".swp", ".swo", ".tmp", ".dpkg-old", ".dpkg-new", ".dpkg-dist",
        ".rpmnew", ".rpmsave",
    ]

    /// Whether the path is a pipe, a socket or a device, where a read could wait for ever.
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
}
