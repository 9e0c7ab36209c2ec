/// All that the gateway changes in a request, beyond hop-by-hop fields.
package struct RequestEdits: Sendable {
    /// A field that takes the place of any of the same name, in the head or the trailers.
    package struct Field: Sendable {
        package let name: String
        /// It has no control character.
        package let value: [UInt8]
        /// Keeps it out of HTTP/2's compression table, which callers share.
        package let isSecret: Bool

        package init(name: String, value: [UInt8], isSecret: Bool) {
            self.name = name
            self.value = value
            self.isSecret = isSecret
        }

        func isNamed(_ other: String) -> Bool {
            name.utf8.count == other.utf8.count
                && name.utf8.elementsEqual(other.utf8) { $0.asciiLowercased == $1.asciiLowercased }
        }
    }

    /// In place of the Host field.
    package var host: String?
    package private(set) var fields: [Field] = []
    /// The length of a body that came in chunks, and is to leave without them.
    package private(set) var statedLength: Int?
    private var removedNames: [String] = []

    package init(host: String? = nil) { self.host = host }

    /// What the fields add to a header list, as HTTP/2 counts it.
    package var headerListSize: Int { fields.reduce(0) { $0 + $1.name.utf8.count + $1.value.count + 32 } }

    /// Replaces any field of that name that was set before.
    package mutating func set(_ field: Field) {
        fields.removeAll { $0.isNamed(field.name) }
        fields.append(field)
    }

    /// Drops the request's own fields of that name, and any that was set before.
    package mutating func remove(_ name: String) {
        fields.removeAll { $0.isNamed(name) }
        removedNames.append(name)
    }

    /// Sends a body that is held whole with a Content-Length, whatever its framing was.
    package mutating func state(length: Int) {
        statedLength = length
        set(Field(name: "Content-Length", value: Array(String(length).utf8), isSecret: false))
        remove("Transfer-Encoding")
        remove("Trailer")
    }

    /// Counts the gateway as one of the proxies that the request may pass.
    package mutating func countHop(of head: RequestHead) {
        guard let allowed = head.maxForwards, allowed > 0 else { return }
        set(Field(name: "Max-Forwards", value: Array(String(allowed - 1).utf8), isSecret: false))
    }

    /// Those of a request's own fields that nothing takes the place of.
    package func remaining(of original: Fields) -> Fields {
        guard !fields.isEmpty || !removedNames.isEmpty else { return original }
        var kept = original
        kept.entries.removeAll { displaces($0, of: original) }
        return kept
    }

    /// Whether one of the request's own fields is replaced or removed.
    func displaces(_ field: Fields.Field, of original: Fields) -> Bool {
        fields.indices.contains { original.isAlike(field.name, fields[$0].name) }
            || removedNames.contains { original.isAlike(field.name, $0) }
    }
}
