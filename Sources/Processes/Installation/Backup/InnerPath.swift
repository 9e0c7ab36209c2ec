import Keychain
import Support

/// A relative path that cannot lead out of the folder that it is resolved in.
struct InnerPath: RawRepresentable, Hashable, Comparable, Packable {
    let rawValue: String

    /// `teams/../ca.pem` becomes `ca.pem`. That holds in a restored folder, which has no symbolic links.
    init?(rawValue text: String) {
        guard !text.utf8.starts(with: "/".utf8), !text.utf8.contains(0) else { return nil }
        var names: [String] = []
        for name in Self.names(in: text) {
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
        let start = Self.names(in: folder.absolute.text)
        let names = Self.names(in: path.absolute.text)
        guard names.starts(with: start) else { return nil }
        self.init(rawValue: names.dropFirst(start.count).joined(separator: "/"))
    }

    /// Splits at each slash byte, as the kernel does. A `Character` would join a slash to an accent after it.
    private static func names(in path: String) -> [String] {
        path.utf8.split(separator: UInt8(ascii: "/")).map { String(decoding: $0, as: UTF8.self) }
            .filter { $0 != "." }
    }

    static func < (left: Self, right: Self) -> Bool { left.rawValue < right.rawValue }
}
