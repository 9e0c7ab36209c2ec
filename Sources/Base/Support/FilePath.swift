import Glibc

/// A path as it was written: neither `..` nor symbolic links are resolved.
package struct FilePath: Hashable, Comparable, Sendable, CustomStringConvertible, ExpressibleByStringLiteral {
    package let text: String

    package init(_ text: String) { self.text = text.isEmpty ? "." : text }
    package init(stringLiteral text: String) { self.init(text) }

    package var description: String { text }
    package var name: String { text.split(separator: "/").last.map(String.init) ?? text }

    package var folder: FilePath {
        let parents = text.split(separator: "/").dropLast().joined(separator: "/")
        return FilePath(text.hasPrefix("/") ? "/" + parents : parents)
    }

    /// The path that `other` means when it is written relative to this folder.
    package func resolving(_ other: String) -> FilePath {
        if other.hasPrefix("/") || text == "." { return FilePath(other) }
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
