import Keychain
import Support

/// A relative path that cannot lead out of the folder that it is resolved in.
struct InnerPath: RawRepresentable, Hashable, Comparable, Packable {
    let rawValue: String

    /// `teams/../ca.pem` becomes `ca.pem`. That holds in a restored folder, which has no symbolic links.
    init?(rawValue text: String) {
        let path = FilePath(text)
        guard !path.isAbsolute, !text.utf8.contains(0) else { return nil }
        var names: [String] = []
        for name in Self.names(in: path) {
            if name != ".." {
                names.append(name)
            } else if names.popLast() == nil {
                return nil
            }
        }
        guard !names.isEmpty else { return nil }
        rawValue = names.joined(separator: "/")
    }

    /// Nil unless `path` is beneath `folder`.
    init?(_ path: FilePath, in folder: FilePath) {
        let start = Self.names(in: folder.absolute)
        let names = Self.names(in: path.absolute)
        guard names.starts(with: start) else { return nil }
        self.init(rawValue: names.dropFirst(start.count).joined(separator: "/"))
    }

    private static func names(in path: FilePath) -> [String] { path.parts.filter { $0 != "." } }

    static func < (left: Self, right: Self) -> Bool { left.rawValue < right.rawValue }
}
