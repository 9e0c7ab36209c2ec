import Support

/// A path as any server might read it: decoded as often as it can be, in any letter case, with either
/// kind of slash. Where servers disagree, every reading counts.
package struct LoosePath {
    private let segments: [String]
    /// Whether some server would drop parts of it: `..` and what it undoes, parameters after `;`, or what
    /// follows two leading slashes, which a URL parser takes for a host.
    private let mayShrink: Bool

    package init(_ path: String) {
        let decoded = Self.fullyDecoded(path)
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
        var name = segment.prefix { !";?#\0".utf8.contains($0) }.drop { $0 <= 0x20 }
        while let last = name.last, last <= 0x20 || last == UInt8(ascii: ".") { name.removeLast() }
        // Upper case first, since a few letters beyond ASCII have ASCII capitals.
        return String(decoding: name, as: UTF8.self).uppercased().lowercased()
    }

    /// In one pass: a byte that comes out of an escape can complete the escape before it.
    private static func fullyDecoded(_ path: String) -> [UInt8] {
        var decoded: [UInt8] = []
        for byte in path.utf8 {
            decoded.append(byte)
            while let (value, length) = escape(ending: decoded) {
                decoded.removeLast(length)
                decoded.append(value)
            }
        }
        return decoded
    }

    /// `%74`, Microsoft's `%u0074`, or UTF-8 that is longer than it should be.
    private static func escape(ending bytes: [UInt8]) -> (value: UInt8, length: Int)? {
        guard bytes.count >= 2 else { return nil }
        let (first, second) = (bytes[bytes.count - 2], bytes[bytes.count - 1])
        if first & 0xFE == 0xC0, second & 0xC0 == 0x80 { return (first << 6 | second & 0x3F, 2) }
        guard let high = first.hexDigitValue, let low = second.hexDigitValue,
            let opening = ["%", "%u00", "%U00"].first(where: {
                bytes.dropLast(2).suffix($0.utf8.count).elementsEqual($0.utf8)
            })
        else { return nil }
        return (high << 4 | low, opening.utf8.count + 2)
    }
}
