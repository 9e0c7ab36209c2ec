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

    /// As the request line has it.
    package let method: String
    /// As the request line has it, without a query.
    package let path: String
    private var otherMethods: [String] = []
    private var otherPaths: [String] = []

    /// `fields` may leave out any whose name is like none of `overrideNames`.
    package init(method: String, path: String, fields: [(name: String, value: String)] = []) {
        self.method = method
        self.path = path.isEmpty ? "/" : path
        for field in fields {
            let name = Self.canonical(field.name)
            if Self.methodOverrides.contains(name) {
                otherMethods += field.value.pieces(between: ",").map(\.trimmed)
            }
            if Self.pathOverrides.contains(name) { otherPaths += Self.paths(inOverride: field.value) }
        }
        let isInCapitals = method.utf8.allSatisfy { (0x41...0x5A).contains($0) }
        if !otherMethods.isEmpty || !isInCapitals {
            otherMethods = Array((methods + methods.map { $0.uppercased() }).distinct.dropFirst())
        }
    }

    var methods: [String] { [method] + otherMethods }
    var paths: [String] { [path] + otherPaths }

    /// Whether it names one method and one path, as nearly every request does.
    var isSingle: Bool { otherMethods.isEmpty && otherPaths.isEmpty }

    package func names(method wanted: String) -> Bool { method == wanted || otherMethods.contains(wanted) }

    static func isOverride(_ name: String) -> Bool {
        overrideNames.contains(canonical(name))
    }

    /// CGI and its heirs cannot tell an underscore from a hyphen.
    private static func canonical(_ name: String) -> String { name.lowercased().replacing("_", with: "-") }

    package var hasPathOverride: Bool { !otherPaths.isEmpty }

    /// Whether it names so many that judging them all would take too long.
    var isExcessive: Bool { otherMethods.count >= Self.limit || otherPaths.count >= Self.limit }

    /// The value may be a path, with or without its first slash, or a whole URL.
    private static func paths(inOverride value: String) -> [String] {
        let slash = UInt8(ascii: "/")
        func rooted(_ rest: ArraySlice<UInt8>) -> String { String(decoding: [slash] + rest, as: UTF8.self) }
        let path = ArraySlice(value.withoutQuery.utf8)
        guard path.first != slash else { return [rooted(path.dropFirst())] }
        guard let schemeEnd = path.firstRange(of: "://".utf8) else { return [rooted(path)] }
        return [rooted(path), rooted(path[schemeEnd.upperBound...].drop { $0 != slash }.dropFirst())]
    }
}
