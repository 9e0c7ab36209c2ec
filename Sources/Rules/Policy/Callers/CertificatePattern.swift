import Addresses
import Support

/// The name that a caller's certificate must have: a URI, a DNS name, or any SPIFFE ID below a path.
package struct CertificatePattern: Hashable, Sendable, JSONString {
    private static let spiffeScheme = "spiffe://"
    /// The SPIFFE standard's limit on an ID.
    private static let spiffeLengthLimit = 2048

    package let description: String

    init(parsing text: String) throws(Problem) {
        description = text.contains("://") ? text : try HostName(parsing: text).text
    }

    private init(_ text: String) { description = text }

    /// Whether it has a `*` that stands only for itself, which is seldom what was meant.
    var hasLiteralStar: Bool {
        let isPrefix =
            description.hasSuffix("/*") && Self.segments(ofSPIFFEID: description.dropLast(2)) != nil
        return description.contains("*") && !isPrefix
    }

    /// Every pattern that a certificate's name matches, the most specific first.
    static func all(matching name: String) -> [CertificatePattern] {
        let segments = segments(ofSPIFFEID: name[...]) ?? []
        let prefixes = segments.indices.dropFirst().reversed().map { count in
            CertificatePattern(spiffeScheme + segments[..<count].joined(separator: "/") + "/*")
        }
        return [CertificatePattern(name)] + prefixes
    }

    func matches(_ name: String) -> Bool { name == description || Self.all(matching: name).contains(self) }

    /// Whether every name that matches `other` matches this too.
    func covers(_ other: CertificatePattern) -> Bool {
        self == other || (description.hasSuffix("/*") && matches(other.sampleName))
    }

    /// A name that matches it.
    var sampleName: String { description.hasSuffix("/*") ? description.dropLast() + "x" : description }

    /// The trust domain and then the path's segments. Nil for what the standard does not allow, such as a dot
    /// segment or an escape, by which a name could seem to be below a prefix and mean another.
    private static func segments(ofSPIFFEID text: Substring) -> [Substring]? {
        guard text.hasPrefix(spiffeScheme), text.utf8.count <= spiffeLengthLimit else { return nil }
        let segments = text.dropFirst(spiffeScheme.count).split(
            separator: "/", omittingEmptySubsequences: false)
        let areValid = segments.allSatisfy { segment in
            !["", ".", ".."].contains(segment)
                && segment.allSatisfy { $0.isASCII && ($0.isLetter || $0.isNumber || "._-".contains($0)) }
        }
        return areValid ? segments : nil
    }
}
