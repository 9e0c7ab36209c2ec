import Support

/// A request's path as bytes, with the steps by which servers turn one path into another.
struct URLPath: Hashable, Sendable {
    /// The ways of writing a byte that only some servers know, beside `%74`.
    private struct Notations: OptionSet {
        /// Microsoft's `%u0074`.
        static let wide = Notations(rawValue: 1)
        /// UTF-8 that is longer than it should be.
        static let overlong = Notations(rawValue: 2)
        static let all: Notations = [.wide, .overlong]

        let rawValue: UInt8
    }

    private static let slash = UInt8(ascii: "/")

    let bytes: [UInt8]

    /// Decodes the escapes that every server reads alike, and leaves those that could change the path's shape.
    /// It leaves them all after a stray percent sign, which decoded digits would turn into another escape.
    init(written: String) {
        let path = URLPath(bytes: Array(written.utf8))
        self = path.hasStrayPercent ? path : path.decoded([]) { $0 > 0x20 && !"/\\.;%?#".utf8.contains($0) }
    }

    private init(bytes: some Sequence<UInt8>) { self.bytes = Array(bytes) }

    private init(segments: some Sequence<ArraySlice<UInt8>>) {
        let joined = segments.flatMap { [Self.slash] + $0 }
        bytes = joined.isEmpty ? [Self.slash] : joined
    }

    /// What stands between the slashes. A final slash gives an empty last segment.
    var segments: [ArraySlice<UInt8>] {
        bytes.dropFirst().split(separator: Self.slash, omittingEmptySubsequences: false)
    }

    var foldedSegments: [ArraySlice<UInt8>] { Self.folded(segments: segments) }

    /// The segments as the most forgiving servers compare them: see `folded(_:)`. Empty ones are left out.
    static func folded(segments: consuming [ArraySlice<UInt8>]) -> [ArraySlice<UInt8>] {
        for index in segments.indices { segments[index] = folded(segments[index]) }
        segments.removeAll { $0.isEmpty }
        return segments
    }

    /// A segment in one letter case, and without the spaces and final dots that Windows overlooks.
    static func folded(_ segment: ArraySlice<UInt8>) -> ArraySlice<UInt8> {
        var name = segment.drop { $0 <= 0x20 }
        while let last = name.last, last <= 0x20 || last == UInt8(ascii: ".") { name.removeLast() }
        guard name.contains(where: { $0 >= 0x80 || (0x41...0x5A).contains($0) }) else { return name }
        if name.allSatisfy({ $0 < 0x80 }) {
            return name.map { (0x41...0x5A).contains($0) ? $0 | 0x20 : $0 }[...]
        }
        // Upper case first, since a few letters beyond ASCII have ASCII capitals.
        return ArraySlice(String(decoding: name, as: UTF8.self).uppercased().lowercased().utf8)
    }

    /// Every path that some server, or some chain of servers, could take this one for, this one first.
    /// Nil if there are more than `limit`.
    func readings(upTo limit: Int) -> [URLPath]? {
        var found = [self]
        guard !isPlain else { return found }
        var next = 0
        while next < found.count {
            for reading in found[next].afterOneStep where !found.contains(reading) { found.append(reading) }
            guard found.count <= limit else { return nil }
            next += 1
        }
        return found
    }

    /// The path with every escape decoded, as often as that can be done.
    var fullyDecoded: URLPath {
        var result: [UInt8] = []
        for byte in bytes {
            result.append(byte)
            // A byte that comes out of an escape can complete the escape before it.
            while let escape = Self.escape(endingIn: result, knowing: .all) {
                result.removeLast(escape.length)
                result.append(escape.value)
            }
        }
        return URLPath(bytes: result)
    }

    /// Whether it has one reading, which folding leaves as it is. Beyond ASCII the answer is always no.
    var isPlainAndFolded: Bool {
        var previous: UInt8 = 0
        for byte in bytes {
            guard (0x21..<0x80).contains(byte), !(0x41...0x5A).contains(byte) else { return false }
            if byte == Self.slash, previous == UInt8(ascii: ".") { return false }
            previous = byte
        }
        return previous != Self.slash && previous != UInt8(ascii: ".") && bytes.first == Self.slash && isPlain
    }

    /// Whether no step changes it, as holds for nearly every path.
    private var isPlain: Bool {
        var previous: UInt8 = 0
        for byte in bytes {
            switch byte {
            case UInt8(ascii: "%"), UInt8(ascii: "\\"), UInt8(ascii: ";"), UInt8(ascii: "#"), 0xC0, 0xC1:
                return false
            case Self.slash where previous == Self.slash, UInt8(ascii: ".") where previous == Self.slash:
                return false
            default: previous = byte
            }
        }
        return true
    }

    private var hasStrayPercent: Bool {
        var rest = bytes[...]
        while let sign = rest.firstIndex(of: UInt8(ascii: "%")) {
            rest = rest[(sign + 1)...]
            if rest.prefix(2).count(where: { $0.hexDigitValue != nil }) < 2 { return true }
        }
        return false
    }

    /// A server decodes the notations that it knows, and to it the others are part of a segment's name.
    private var decodings: [URLPath] {
        let mayBeUnusual = hasStrayPercent || bytes.contains { $0 & 0xFE == 0xC0 }
        let choices: [Notations] = mayBeUnusual ? [[], .wide, .overlong, .all] : [[]]
        return choices.flatMap { known in
            [
                decoded(known) { _ in true },
                decoded(known) { $0 != Self.slash && $0 != UInt8(ascii: "\\") },
            ]
        }
    }

    /// The path up to each of the marks at which some server stops reading.
    private var truncations: [URLPath] {
        ";?#\0".utf8.compactMap { mark in bytes.firstIndex(of: mark).map { URLPath(bytes: bytes[..<$0]) } }
    }

    private var afterOneStep: [URLPath] {
        let parts = segments
        let endsInSlash = bytes.last == Self.slash
        let rewritings = [
            URLPath(bytes: bytes.map { $0 == UInt8(ascii: "\\") ? Self.slash : $0 }),
            // Parameters are dropped from each segment.
            URLPath(segments: parts.map { $0.prefix { $0 != UInt8(ascii: ";") } }),
            URLPath(segments: parts.filter { !$0.isEmpty } + (endsInSlash ? [[]] : [])),
            withoutDotSegments(overlookingSpaces: false),
            bytes.contains(UInt8(ascii: " ")) ? withoutDotSegments(overlookingSpaces: true) : self,
            // A URL parser takes what follows two leading slashes for a host.
            bytes.starts(with: "//".utf8) ? URLPath(segments: parts.dropFirst(2)) : self,
        ]
        return decodings + rewritings + truncations
    }

    /// As RFC 3986 removes them. Windows overlooks spaces, and so counts `.. ` as `..`.
    private func withoutDotSegments(overlookingSpaces: Bool) -> URLPath {
        var kept: [ArraySlice<UInt8>] = []
        var endsInDots = false
        for segment in segments {
            let bare = overlookingSpaces ? segment.filter { $0 != UInt8(ascii: " ") }[...] : segment
            let goesUp = bare.elementsEqual("..".utf8)
            endsInDots = goesUp || bare.elementsEqual(".".utf8)
            if goesUp { _ = kept.popLast() }
            if !endsInDots { kept.append(segment) }
        }
        return URLPath(segments: kept + (endsInDots ? [[]] : []))
    }

    /// Decodes, once, each escape whose byte is wanted.
    private func decoded(_ known: Notations, where isWanted: (UInt8) -> Bool) -> URLPath {
        guard bytes.contains(where: { $0 == UInt8(ascii: "%") || $0 & 0xFE == 0xC0 }) else { return self }
        var result: [UInt8] = []
        var undecodedStart = 0
        for byte in bytes {
            result.append(byte)
            guard let escape = Self.escape(endingIn: result[undecodedStart...], knowing: known),
                isWanted(escape.value)
            else {
                continue
            }
            result.removeLast(escape.length)
            result.append(escape.value)
            undecodedStart = result.count
        }
        return URLPath(bytes: result)
    }

    /// `%74`, or the same byte in one of the known notations.
    private static func escape(endingIn text: some BidirectionalCollection<UInt8>, knowing known: Notations)
        -> (value: UInt8, length: Int)?
    {
        guard let second = text.last, let first = text.dropLast().last else { return nil }
        if known.contains(.overlong), first & 0xFE == 0xC0, second & 0xC0 == 0x80 {
            return (first << 6 | second & 0x3F, 2)
        }
        guard let high = first.hexDigitValue, let low = second.hexDigitValue else { return nil }
        let openings = known.contains(.wide) ? ["%", "%u00", "%U00"] : ["%"]
        let opening = openings.first {
            text.dropLast(2).suffix($0.utf8.count).elementsEqual($0.utf8)
        }
        return opening.map { (high << 4 | low, $0.utf8.count + 2) }
    }
}
