import Glibc

/// A path as it was written: neither `..` nor symbolic links are resolved.
package struct FilePath: Hashable, Comparable, Sendable, CustomStringConvertible, ExpressibleByStringLiteral {
    package let text: String

    package init(_ text: String) { self.text = text.isEmpty ? "." : text }
    package init(stringLiteral text: String) { self.init(text) }

    package var description: String { text }
    package var isAbsolute: Bool { text.utf8.first == UInt8(ascii: "/") }
    /// The names between its slashes.
    package var parts: [String] { text.pieces(between: "/") }
    package var name: String { parts.last ?? text }

    package var folder: FilePath {
        let parents = parts.dropLast().joined(separator: "/")
        return FilePath(isAbsolute ? "/" + parents : parents)
    }

    /// The path that `other` means when it is written relative to this folder.
    package func resolving(_ other: String) -> FilePath {
        if FilePath(other).isAbsolute || text == "." { return FilePath(other) }
        return FilePath(text.hasSuffix("/") ? text + other : "\(text)/\(other)")
    }

    package var absolute: FilePath {
        guard let current = getcwd(nil, 0) else { return self }
        defer { free(current) }
        let folder = FilePath(String(cString: current))
        return text == "." ? folder : folder.resolving(text)
    }

    package static func < (left: FilePath, right: FilePath) -> Bool { left.text < right.text }
}
