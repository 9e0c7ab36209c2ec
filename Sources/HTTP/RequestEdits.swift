/// All that the gateway changes in a request, beyond hop-by-hop fields.
package struct RequestEdits: Sendable {
    /// In place of the Host field.
    package var host: String?
    /// In place of any field of the same name, in the head or the trailers. The value has no control character.
    package var field: (name: String, value: [UInt8])?

    package init(host: String? = nil, field: (name: String, value: [UInt8])? = nil) {
        self.host = host
        self.field = field
    }
}

extension Fields {
    package func removing(_ name: String?) -> Fields {
        guard let unwanted = name?.lowercased() else { return self }
        var kept = self
        kept.entries.removeAll { text($0.name).lowercased() == unwanted }
        return kept
    }
}
