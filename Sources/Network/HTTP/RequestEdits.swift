/// All that the gateway changes in a request, beyond hop-by-hop fields.
package struct RequestEdits: Sendable {
    /// In place of the Host field.
    package var host: String?
    /// In place of any field of the same name, in the head or the trailers. The value has no control character.
    package var field: (name: String, value: [UInt8])?
    /// Asks for a response whose body the gateway can read.
    package var declinesCompression = false

    package init(host: String? = nil, field: (name: String, value: [UInt8])? = nil) {
        self.host = host
        self.field = field
    }

    /// Those of a request's fields that nothing takes the place of.
    func remaining(of fields: Fields) -> Fields {
        fields.removing(field?.name).removing(declinesCompression ? "Accept-Encoding" : nil)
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
