import Support

/// A path as any server might read it: decoded as often as it can be, in any letter case, with either
/// kind of slash. Where servers disagree, every reading counts.
package struct LoosePath {
    private let segments: [String]
    /// Whether some server would drop parts of it: `..` and what it undoes, parameters after `;`, or what
    /// follows two leading slashes, which a URL parser takes for a host.
    private let mayShrink: Bool

    package init(_ path: String) {
        let decoded = URLPath(written: path).fullyDecoded.bytes
        func isSlash(_ byte: UInt8) -> Bool { byte == UInt8(ascii: "/") || byte == UInt8(ascii: "\\") }
        let parts = decoded.split(whereSeparator: isSlash)
        segments = parts.map(Self.name).filter { !$0.isEmpty }
        mayShrink =
            decoded.contains(UInt8(ascii: ";")) || parts.contains { $0.starts(with: "..".utf8) }
            || decoded.prefix(2).count(where: isSlash) == 2
    }

    /// Whether a server could route it to `target`, or to something below that.
    package func mayLead(to target: LoosePath) -> Bool {
        guard !target.segments.isEmpty else { return segments.isEmpty || mayShrink }
        var rest = segments[...]
        return target.segments.allSatisfy { wanted in
            // Some frameworks take `token.json` for `token`.
            func fits(_ segment: String) -> Bool { segment == wanted || segment.hasPrefix(wanted + ".") }
            if mayShrink { rest = rest.drop { !fits($0) } }
            return rest.popFirst().map(fits) ?? false
        }
    }

    private static func name(of segment: ArraySlice<UInt8>) -> String {
        String(decoding: URLPath.folded(segment.prefix { !";?#\0".utf8.contains($0) }), as: UTF8.self)
    }
}
