import Keychain
import Support

/// A relative path that cannot lead out of the folder that it is resolved in.
struct InnerPath: RawRepresentable, Hashable, Comparable, Packable {
    let rawValue: String

    /// `teams/../ca.pem` becomes `ca.pem`. That holds in a restored folder, which has no symbolic links.
    init?(rawValue text: String) {
        guard !text.hasPrefix("/"), !text.utf8.contains(0) else { return nil }
        var names: [Substring] = []
        for name in text.split(separator: "/") where name != "." {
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
        let start = folder.absolute.text.split(separator: "/").filter { $0 != "." }
        let names = path.absolute.text.split(separator: "/").filter { $0 != "." }
        guard names.starts(with: start) else { return nil }
        self.init(rawValue: names.dropFirst(start.count).joined(separator: "/"))
    }

    static func < (left: Self, right: Self) -> Bool { left.rawValue < right.rawValue }
}
