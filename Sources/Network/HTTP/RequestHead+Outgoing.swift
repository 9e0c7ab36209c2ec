/// The end-to-end fields other than Host, as an origin gets them in either version of HTTP.
extension RequestHead {
    /// In lower case. A repeated field's name is repeated.
    package func outgoingNames(after edits: RequestEdits) -> [String] {
        let own = fields.entries.filter { passes($0, after: edits) }.map { fields.text($0.name) }
        return (own + edits.fields.map(\.name)).map {
            String(decoding: $0.utf8.map(\.asciiLowercased), as: UTF8.self)
        }
    }

    /// The value of each field of that name, in order.
    package func outgoingValues(named name: String, after edits: RequestEdits) -> [ArraySlice<UInt8>] {
        if let field = edits.fields.first(where: { $0.isNamed(name) }) { return [field.value[...]] }
        return fields.entries.filter { fields.matches($0.name, anyCase: name) && passes($0, after: edits) }
            .map { fields.storage[$0.value] }
    }

    private func passes(_ field: Fields.Field, after edits: RequestEdits) -> Bool {
        let isEndToEnd = field.role == .ordinary || (field.role == .contentLength && !expectsTrailers)
        return isEndToEnd && !edits.displaces(field, of: fields)
    }
}
