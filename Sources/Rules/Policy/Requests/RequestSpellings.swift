import Support

/// The methods and paths that a request names: in its first line, and in the fields with which some
/// frameworks let it name others.
package struct RequestSpellings {
    private static let methodOverrides: Set = [
        "x-http-method-override", "x-http-method", "x-method-override",
    ]
    private static let pathOverrides: Set = ["x-original-url", "x-rewrite-url"]
    /// The fields that can name another method or path.
    package static let overrideNames = Array(methodOverrides.union(pathOverrides))
    private static let limit = 8

    /// The first is the request line's.
    package private(set) var methods: [String]
    /// The first is the request line's. None has a query.
    package private(set) var paths: [String]

    /// `fields` may leave out any whose name is like none of `overrideNames`.
    package init(method: String, path: String, fields: [(name: String, value: String)] = []) {
        methods = [method]
        paths = [path.isEmpty ? "/" : path]
        for field in fields {
            let name = Self.canonical(field.name)
            if Self.methodOverrides.contains(name) {
                methods += Self.methods(inOverride: field.value)
            }
            if Self.pathOverrides.contains(name) { paths += Self.paths(inOverride: field.value) }
        }
        let isInCapitals = method.utf8.allSatisfy { (0x41...0x5A).contains($0) }
        if methods.count > 1 || !isInCapitals {
            methods = (methods + methods.map { $0.uppercased() }).distinct
        }
    }

    static func isOverride(_ name: String) -> Bool {
        overrideNames.contains(canonical(name))
    }

    /// CGI and its heirs cannot tell an underscore from a hyphen.
    private static func canonical(_ name: String) -> String { name.lowercased().replacing("_", with: "-") }

    package var hasPathOverride: Bool { paths.count > 1 }

    /// Whether it names so many that judging them all would take too long.
    var isExcessive: Bool { methods.count > Self.limit || paths.count > Self.limit }

    /// Values are split as bytes, here and below: a `Character` would join a separator to an accent after it.
    private static func methods(inOverride value: String) -> [String] {
        value.utf8.split(separator: UInt8(ascii: ",")).map { String(decoding: $0, as: UTF8.self).trimmed }
    }

    /// The value may be a path, with or without its first slash, or a whole URL.
    private static func paths(inOverride value: String) -> [String] {
        let slash = UInt8(ascii: "/")
        func rooted(_ rest: ArraySlice<UInt8>) -> String { String(decoding: [slash] + rest, as: UTF8.self) }
        let path = ArraySlice(value.utf8.prefix { $0 != UInt8(ascii: "?") })
        guard path.first != slash else { return [rooted(path.dropFirst())] }
        guard let schemeEnd = path.firstRange(of: "://".utf8) else { return [rooted(path)] }
        return [rooted(path), rooted(path[schemeEnd.upperBound...].drop { $0 != slash }.dropFirst())]
    }
}
