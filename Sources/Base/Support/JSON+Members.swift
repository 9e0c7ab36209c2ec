extension JSON {
    /// An object's members; anything else has none.
    package var members: [(name: String, value: JSON)] {
        if case .object(let members) = self { members } else { [] }
    }

    package func adding(_ more: JSON) -> JSON { .object(members + more.members) }
    package func removing(_ name: String) -> JSON { .object(members.filter { $0.name != name }) }
}
