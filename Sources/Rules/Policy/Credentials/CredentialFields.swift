import Support

/// The values of one entry under `credentials`, by key.
struct CredentialFields<Key: RawRepresentable<String>> {
    private let fields: [Node.Field]
    private let entry: Node.Field

    init(_ fields: [Node.Field], of entry: Node.Field) {
        self.fields = fields
        self.entry = entry
    }

    subscript(key: Key) -> Node? { fields.first { $0.key == key.rawValue }?.value }

    /// `reason` goes straight after the key's name in the error.
    @discardableResult
    func required(_ key: Key, because reason: String = "") throws(Problem) -> Node {
        if let node = self[key] { return node }
        let page = Key.self == SignatureSettings.Key.self ? "signing" : "credentials"
        throw Problem(
            "the credential \(entry.key.quoted) needs `\(key.rawValue)`\(reason)", at: entry.place,
            hint: "add the key; docs/\(page).md describes it")
    }

    /// Throws if any of these keys is present, because without `condition` it would have no effect.
    func refuse(_ keys: Key..., needing condition: String) throws(Problem) {
        for key in keys {
            guard let node = self[key] else { continue }
            throw Problem(
                "`\(key.rawValue)` applies only with \(condition)", at: node.place,
                hint: "remove it, or set that")
        }
    }
}
