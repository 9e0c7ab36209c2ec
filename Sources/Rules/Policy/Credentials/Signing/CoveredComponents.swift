import Support

/// The parts of a request that a signature covers: the names of fields, and those that a scheme gives to
/// other parts, like `@method`. All are in lower case.
package struct CoveredComponents: Hashable, Sendable {
    /// These come first, in this order. There is at least one.
    package let required: [String]
    /// These are covered when the request has them. A final `*` stands for any rest of a name.
    package let optional: [String]

    package func mayInclude(_ name: String) -> Bool { required.contains(name) || optional.contains(name) }
}

extension CoveredComponents {
    private static let countLimit = 64

    /// `derived` are the scheme's names for parts that are no field. `ownFields` carry the signature.
    init(
        _ values: SignatureSettings.Values, standard: CoveredComponents, derived: [String],
        ownFields: [String]
    ) throws(Problem) {
        func names(in node: Node, areOptional: Bool) throws(Problem) -> [String] {
            var names: [String] = []
            for item in node.items {
                let words = try item.string("a component").lowercased().split(whereSeparator: \.isWhitespace)
                for name in words.map(String.init) {
                    if !derived.contains(name) || areOptional {
                        try Self.requireField(
                            name, at: item.place, mayBePattern: areOptional, derived: derived)
                    }
                    guard !ownFields.contains(where: { $0.lowercased() == name }) else {
                        throw Problem(
                            "\(name) carries the signature, which cannot cover itself", at: item.place,
                            hint: "remove it")
                    }
                    names.append(name)
                }
            }
            guard names.count <= Self.countLimit, areOptional || !names.isEmpty else {
                throw node.unexpected(
                    "1 to \(Self.countLimit) components", hint: "list what the partner signs")
            }
            return names.distinct
        }
        var required = standard.required
        var optional = standard.optional
        if let node = values[.components] { required = try names(in: node, areOptional: false) }
        if let node = values[.optionalComponents] { optional = try names(in: node, areOptional: true) }
        self.init(required: required, optional: optional.filter { !required.contains($0) })
    }

    private static func requireField(
        _ name: String, at place: SourceLine, mayBePattern: Bool, derived: [String]
    )
        throws(Problem)
    {
        let stem = mayBePattern && name.hasSuffix("*") ? String(name.dropLast()) : name
        guard FixedHeader.isName(stem), !stem.contains("*") else {
            throw Problem(
                "\(name.quoted) cannot be covered here", at: place,
                hint: "`components` takes a header's name or \(derived.joined(separator: ", ")); "
                    + "`optional_components` takes a header's name, which may end in *")
        }
        guard !FixedHeader.isReserved(name) || name == "host" || name == "content-length" else {
            throw Problem(
                "\(name) may change on the way to the origin, so it cannot be signed", at: place,
                hint: "remove it")
        }
    }
}
