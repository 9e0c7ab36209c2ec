/// The rows that have each value of each field, so that a look-up need not examine every item.
struct EntryIndex: Sendable {
    private struct Term: Hashable {
        let field: Field
        let text: String
    }

    private var rows: [Term: Set<RowID>] = [:]

    mutating func insert(_ entry: Snapshot.Entry) {
        for term in Self.terms(of: entry.attributes.fields) { rows[term, default: []].insert(entry.id) }
    }

    mutating func remove(_ entry: Snapshot.Entry) {
        for term in Self.terms(of: entry.attributes.fields) {
            rows[term]?.remove(entry.id)
            if rows[term]?.isEmpty == true { rows[term] = nil }
        }
    }

    /// The rows that have the rarest of the query's fields. Nil if the query gives no field.
    func candidates(for query: Query) -> Set<RowID>? {
        Self.terms(of: query.fields).map { rows[$0] ?? [] }.min { $0.count < $1.count }
    }

    /// Empty text is left out, because in a query it also matches an item that lacks the field.
    private static func terms(of fields: [Field: String]) -> [Term] {
        fields.compactMap { field, text in text.isEmpty ? nil : Term(field: field, text: text) }
    }
}
