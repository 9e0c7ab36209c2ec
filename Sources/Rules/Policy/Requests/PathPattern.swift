import Support

/// One item of an entry's `paths`. `*` stands within one segment, and a final `/**` for that path and all below it.
struct PathPattern: Hashable, Sendable, JSONString {
    /// The two ways in which servers compare paths.
    enum Comparison: CaseIterable {
        case exact
        /// Whatever the letter case, and with or without a final slash.
        case folded
    }

    private static let star = UInt8(ascii: "*")

    let description: String
    private let exact: [ArraySlice<UInt8>]
    private let folded: [ArraySlice<UInt8>]
    let coversSubtree: Bool

    init(parsing text: String) throws(Problem) {
        description = text
        coversSubtree = text.hasSuffix("/**")
        let stem = coversSubtree ? String(text.dropLast(3)) : text
        guard text.hasPrefix("/"), text.printable == text else {
            throw Problem(
                "the path \(text.quoted) does not begin with a slash", hint: "write it like /v1/charges")
        }
        guard !text.contains("?") else {
            throw Problem(
                "the path \(text.quoted) has a query, which plays no part", hint: "remove it from the ?")
        }
        guard !text.contains("{") else {
            throw Problem(
                "the path \(text.quoted) has a placeholder, which would match only itself",
                hint: "write * in its place")
        }
        guard !stem.contains("**") else {
            throw Problem(
                "in \(text.quoted), ** is not the whole last segment", hint: "write /v1/*/refunds or /v1/**")
        }
        let path = URLPath(written: stem)
        let hasEmptySegment = stem.contains("//") || (coversSubtree && stem.hasSuffix("/"))
        guard !hasEmptySegment, path.readings(upTo: 1) != nil else {
            throw Problem(
                "servers read the path \(text.quoted) in different ways",
                hint:
                    "leave out dot segments, doubled slashes, \\, ;, # and escapes of these or of a space; * matches them"
            )
        }
        exact = stem.isEmpty ? [] : path.segments
        folded = path.foldedSegments
    }

    func segments(for comparison: Comparison) -> [ArraySlice<UInt8>] { comparison == .exact ? exact : folded }

    /// The segments before the first that has a star.
    func literalPrefix(for comparison: Comparison) -> ArraySlice<ArraySlice<UInt8>> {
        segments(for: comparison).prefix { !$0.contains(Self.star) }
    }

    func matches(_ path: [ArraySlice<UInt8>], comparing comparison: Comparison) -> Bool {
        let wanted = segments(for: comparison)
        guard coversSubtree ? path.count >= wanted.count : path.count == wanted.count else { return false }
        return zip(wanted, path).allSatisfy(Self.fits)
    }

    /// Whether it matches every path that `other` does.
    func covers(_ other: PathPattern) -> Bool {
        (coversSubtree || !other.coversSubtree) && matches(other.exact, comparing: .exact)
    }

    /// A star stands for any bytes, but never for the whole of an empty segment.
    private static func fits(pattern: ArraySlice<UInt8>, segment: ArraySlice<UInt8>) -> Bool {
        guard let firstStar = pattern.firstIndex(of: star), let lastStar = pattern.lastIndex(of: star) else {
            return pattern == segment
        }
        guard !segment.isEmpty, segment.starts(with: pattern[..<firstStar]) else { return false }
        let last = pattern[(lastStar + 1)...]
        var rest = segment.dropFirst(firstStar - pattern.startIndex)
        for piece in pattern[firstStar..<lastStar].split(separator: star) {
            guard let found = rest.firstRange(of: piece) else { return false }
            rest = rest[found.upperBound...]
        }
        return rest.suffix(last.count) == last
    }
}
