import Support

/// The value of `credential`: which credentials a request gets, by their names under `credentials`.
package enum CredentialChoice: Hashable, Sendable, JSONRepresentable {
    case always([String])
    case byCaller([CallerName: [String]])

    /// A name, a list of names, `none`, or a map from caller to any of those.
    init(_ node: Node, with reader: RuleReader) throws(Problem) {
        guard node.isMap else {
            self = .always(try Self.names(in: node, with: reader))
            return
        }
        var lists: [CallerName: [String]] = [:]
        for field in try node.fields(like: "{billing: psp-live}") {
            let caller = try reader.knownCaller(field.key, at: field.place)
            lists[caller] = try Self.names(in: field.value, with: reader)
        }
        self = .byCaller(lists)
    }

    /// A caller that a map leaves out gets none, never another caller's.
    package func names(for caller: CallerName?) -> [String] {
        switch self {
        case .always(let names): names
        case .byCaller(let lists): caller.flatMap { lists[$0] } ?? []
        }
    }

    /// Each list that some caller gets.
    var lists: [[String]] {
        switch self {
        case .always(let names): [names]
        case .byCaller(let lists): lists.sorted { $0.key < $1.key }.map(\.value)
        }
    }

    var isEmpty: Bool { lists.allSatisfy(\.isEmpty) }

    package var json: JSON {
        func json(_ names: [String]) -> JSON { names.count > 1 ? names.json : names.first.json }
        switch self {
        case .always(let names): return json(names)
        case .byCaller(let lists):
            return .object(lists.sorted { $0.key < $1.key }.map { ($0.text, json($1)) })
        }
    }

    private static func names(in node: Node, with reader: RuleReader) throws(Problem) -> [String] {
        if node.isWord("none") { return [] }
        let items = try node.nonEmptyItems(
            "a credential's name", hint: "write a name, a list of names, or `none`")
        return try items.map { item throws(Problem) in
            try reader.knownCredential(item.string("a credential's name"), at: item.place)
        }.distinct
    }
}

extension Restriction<CredentialChoice> {
    /// The credentials in force, less those that the held rule takes away. One that it replaces waits.
    static var fewerCredentials: Self {
        Self { inForce, held in
            func kept(_ names: [String], for caller: CallerName?) -> [String] {
                let heldNames = held.names(for: caller)
                return heldNames.allSatisfy(names.contains) ? names.filter(heldNames.contains) : names
            }
            switch (inForce, held) {
            case (.always(let names), .always):
                return .always(kept(names, for: nil))
            case (.byCaller(let lists), _), (.always, .byCaller(let lists)):
                let pairs = lists.keys.map { ($0, kept(inForce.names(for: $0), for: $0)) }
                return .byCaller(Dictionary(pairs) { first, _ in first })
            }
        }
    }
}
