import Support

/// One item of a rule's `requests`: which requests it matches, and what becomes of them.
package struct RequestEntry: Hashable, Sendable {
    /// What an entry does to a request.
    package struct Effect: Hashable, Sendable {
        package var action = Rule.Action.allow
        /// Nil leaves the choice to the rule's `credential`.
        package var credentials: CredentialChoice?
        /// Set after the rule's own `headers`.
        package var headers: [FixedHeader] = []
    }

    package let place: SourceLine
    package private(set) var effect = Effect()
    /// Nil for any caller.
    private(set) var callers: Set<CallerName>?
    /// In upper case. Nil for any method.
    private(set) var methods: Set<String>?
    /// Nil for any path.
    private(set) var paths: [PathPattern]?

    package var namesPaths: Bool { paths != nil }

    /// The entry without anything that it would add to a request.
    var withoutGrants: RequestEntry {
        var bare = self
        bare.effect = Effect(action: effect.action)
        return bare
    }

    var withoutCredentials: RequestEntry {
        var bare = self
        bare.effect.credentials = .always([])
        return bare
    }

    func matches(caller: CallerName?, method: String) -> Bool {
        // An entry has so few methods that comparing them is quicker than hashing.
        if let methods, !methods.contains(where: { $0 == method }) { return false }
        guard let callers else { return true }
        return caller.map(callers.contains) ?? false
    }

    /// One entry for each of its callers, methods and paths. `everyone` is empty if callers have no names.
    func parts(among everyone: Set<CallerName>) -> some Sequence<RequestEntry> {
        func each<Item>(of items: Set<Item>?) -> [Set<Item>?] { items?.map { [$0] } ?? [nil] }
        let eachCaller = each(of: callers ?? (everyone.isEmpty ? nil : everyone))
        let eachPath: [[PathPattern]?] = paths?.map { [$0] } ?? [nil]
        return eachCaller.lazy.flatMap { callers in
            each(of: methods).flatMap { methods in
                eachPath.map { paths in
                    var part = self
                    (part.callers, part.methods, part.paths) = (callers, methods, paths)
                    return part
                }
            }
        }
    }

    /// Whether it matches every request that `other` does.
    func covers(_ other: RequestEntry) -> Bool {
        func includes<Item>(_ own: Set<Item>?, _ theirs: Set<Item>?) -> Bool {
            own.map { theirs?.isSubset(of: $0) ?? false } ?? true
        }
        guard includes(callers, other.callers), includes(methods, other.methods) else { return false }
        guard let paths else { return true }
        return (other.paths ?? [PathPattern.everything].compactMap(\.self)).allSatisfy { theirs in
            paths.contains { $0.covers(theirs) }
        }
    }
}

extension PathPattern {
    fileprivate static let everything = try? PathPattern(parsing: "/**")
}

extension RequestEntry: JSONRepresentable {
    private enum Key: String, CaseIterable { case callers, methods, paths, action, credential, headers }

    init(_ node: Node, with reader: RuleReader) throws(Problem) {
        place = node.place
        guard node.isMap else {
            throw node.unexpected(
                "keys and values", hint: "write it like {methods: [GET], paths: [/v1/charges]}")
        }
        for field in try node.fields(like: "{}") {
            switch try field.name(among: Key.self, in: "an entry of `requests`") {
            case .callers: callers = try ValueFormat.optional(.callers, nilWord: "any").read(field, reader)
            case .methods: methods = field.value.isWord("any") ? nil : try Self.methods(in: field.value)
            case .paths: paths = field.value.isWord("any") ? nil : try Self.paths(in: field.value)
            case .action: effect.action = try field.value.choice(of: Rule.Action.self)
            case .credential: effect.credentials = try CredentialChoice(field.value, with: reader)
            case .headers: effect.headers = try FixedHeader.all(in: field.value)
            }
        }
        guard effect.action != .deny || effect == Effect(action: .deny) else {
            throw Problem(
                "a request that is denied has no use for `credential` or `headers`", at: place,
                hint: "remove them from this entry")
        }
    }

    private static func methods(in node: Node) throws(Problem) -> Set<String> {
        var methods: Set<String> = []
        for item in try node.nonEmptyItems("methods", hint: "write [GET, POST], or `any`") {
            let method = try item.string("a method").uppercased()
            guard method.utf8.allSatisfy(\.isUnreservedInURL) else {
                throw item.unexpected("a method", hint: "write each by itself, like [GET, POST]")
            }
            methods.insert(method)
        }
        return methods.contains("GET") ? methods.union(["HEAD"]) : methods
    }

    private static func paths(in node: Node) throws(Problem) -> [PathPattern] {
        try node.nonEmptyItems("paths", hint: "write [\"/v1/**\"], or `any`").map { item throws(Problem) in
            try item.parsed("a path") { text throws(Problem) in try PathPattern(parsing: text) }
        }
    }

    package var json: JSON {
        [
            "callers": callers?.sorted(), "methods": methods?.sorted(), "paths": paths,
            "action": effect.action.rawValue,
            "credential": effect.credentials.map { $0.isEmpty ? JSON.string("none") : $0.json },
            "headers": effect.headers.isEmpty ? nil : FixedHeader.json(of: effect.headers), "place": place,
        ]
    }
}
