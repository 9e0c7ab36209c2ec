import Support

/// Where an identity or the CA stands in a renewal.
package enum Stage: String, Sendable, Packable, JSONString {
    case current
    /// A key that awaits its certificate, or a CA that callers are still learning to trust.
    case pending
    /// An identity that takes over by itself when its certificate becomes valid.
    case next
    /// An identity that takes over only by `identity activate`. An identity has this or `next`, never both.
    case staged
    /// The identity that a rollback returns to, or a CA that signs no more but that callers still trust.
    case previous
    /// The key of an automatic renewal that has had no answer yet.
    case renewing

    package var description: String { rawValue }
}

/// Names a key that the gateway signs with.
package enum SignerName: Hashable, Sendable, Packable, JSONString {
    case identity(String)
    case authority

    package var description: String {
        if case .identity(let name) = self { "identity \(name)" } else { "the CA" }
    }

    var itemClass: ItemClass { self == .authority ? .authority : .identity }

    func fields(_ stage: Stage) -> [Field: String] {
        guard case .identity(let name) = self else { return [.label: "ca", .stage: stage.rawValue] }
        return [.label: name, .stage: stage.rawValue]
    }

    package func query(_ stage: Stage = .current) -> Query { Query(itemClass, fields(stage)) }

    package func pack(into packer: inout Packer) {
        if case .identity(let name) = self { packer.put(true, name) } else { packer.put(false) }
    }

    package init(from unpacker: inout Unpacker) throws(Malformed) {
        self = try String?(from: &unpacker).map(Self.identity) ?? .authority
    }
}
